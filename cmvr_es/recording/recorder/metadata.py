"""The header for an edge's recordings."""

import time
from importlib.metadata import version
from typing import Any

from cmvr_es.algorithms.pairing import pair
from cmvr_es.base.identity import follower_model, identities, local_arm
from cmvr_es.base.messages import EffortSource
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.base.settings.ume import UmeSettings
from cmvr_es.edges.base import Edge
from cmvr_es.edges.robot.service import RobotEdge
from cmvr_es.recording.header import Header, RecordedArm, RecordedCamera


def header_for(settings: RobotSettings | UmeSettings, edge: Edge[Any, Any], now: float) -> Header:
    arms = []
    for side, identity in zip(settings.sides, identities(settings), strict=True):
        model, calibration = local_arm(settings, side)
        follower, follows_pose = None, False
        if isinstance(settings, UmeSettings):
            follower = follower_model(settings, side)
            follows_pose = pair(model, follower, settings.retargeting).follows_pose
        arms.append(
            RecordedArm(
                side=side,
                joints=model.joint_names,
                model=model.model_dump(mode="json"),
                model_hash=model.fingerprint(),
                calibration=calibration.model_dump(mode="json", exclude_none=True),
                calibration_hash=calibration.fingerprint(),
                peer_calibration_hash=identity.calibration_hash
                if follower
                else identity.leader_calibration_hash,
                follower_model=follower.model_dump(mode="json") if follower else None,
                follower_model_hash=follower.fingerprint() if follower else None,
                follower_joints=follower.joint_names if follower else None,
                follows_pose=follows_pose,
            )
        )
    cameras = settings.camera if isinstance(settings, RobotSettings) else ()
    return Header(
        software_version=version("cmvr-es"),
        edge=settings.edge,
        started_at=now,
        started_unix_ns=time.time_ns(),
        rate_hz=edge.loop.schedule.rate_hz,
        effort_verified=isinstance(edge, RobotEdge) and edge.robot.effort_source is not EffortSource.NONE,
        drives=edge.loop.traits._asdict() if isinstance(edge, RobotEdge) else {},
        settings=settings.model_dump(mode="json"),
        arms=tuple(arms),
        cameras=tuple(RecordedCamera(**camera.described._asdict()) for camera in cameras),
    )
