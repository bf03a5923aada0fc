"""Pictures, named joints and transforms in Foxglove's well-known schemas, which stock viewers draw."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import mujoco
import numpy as np
from foxglove_schemas_protobuf.CompressedImage_pb2 import CompressedImage
from foxglove_schemas_protobuf.FrameTransforms_pb2 import FrameTransforms
from foxglove_schemas_protobuf.JointStates_pb2 import JointStates
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from numpy.typing import NDArray

from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.pictures import Picture
from cmvr_es.recording.header import Header
from cmvr_es.recording.schema import JOINTS, TRANSFORMS, Message, camera_topic

RATE_HZ = 20.0
"""Enough to watch. The ticks have every sample."""
BASE_FRAME = "base"
Drawn = tuple[float, str, Message]
"""The time on the edge's clock, the topic, and the message."""


def descriptors_of(message: Message) -> bytes:
    """Its file, after all that this imports, as MCAP wants a schema."""
    files = FileDescriptorSet()

    def add(file: Any) -> None:
        if all(file.name != added.name for added in files.file):
            for dependency in file.dependencies:
                add(dependency)
            file.CopyToProto(files.file.add())

    add(message.DESCRIPTOR.file)
    return files.SerializeToString()


class FoxgloveEncoder:
    def __init__(self, header: Header) -> None:
        self._header, self._due = header, -math.inf
        self._models = [ArmModel.model_validate(arm.model) for arm in header.arms]
        # Both are kept and filled in again, which is several times quicker than building them.
        self._joints, self._transforms = JointStates(), FrameTransforms()
        self._states = [[self._joints.joints.add(name=n) for n in m.joint_names] for m in self._models]
        self._turns = [self._add_frames(model) for model in self._models]

    def picture(self, name: str, picture: Picture) -> Drawn:
        image = CompressedImage(frame_id=name, format="jpeg", data=picture.jpeg)
        image.timestamp.FromNanoseconds(self._header.unix_ns(picture.time))
        return picture.time, camera_topic(name), image

    def poses(self, ticks: NDArray[Any]) -> Iterator[Drawn]:
        """Of the ticks that are due. Serialise each message before taking the next."""
        times = ticks["time"]
        while (row := int(np.searchsorted(times, self._due))) < len(times):
            time, readings = float(times[row]), ticks["readings"][row]
            self._due = max(self._due, time - 0.5 / RATE_HZ) + 1.0 / RATE_HZ
            for arm in range(len(self._models)):
                self._place(arm, *(readings[key][arm].tolist() for key in ("q", "dq", "torque")))
            self._joints.timestamp.FromNanoseconds(self._header.unix_ns(time))
            for transform in self._transforms.transforms:
                transform.timestamp.CopyFrom(self._joints.timestamp)
            yield time, JOINTS, self._joints
            yield time, TRANSFORMS, self._transforms

    def _place(self, arm: int, q: Sequence[float], dq: Sequence[float], torque: Sequence[float]) -> None:
        for state, *values in zip(self._states[arm], q, dq, torque, strict=False):
            state.position, state.velocity, state.effort = values
        for turn, link, angle in zip(self._turns[arm], self._models[arm].links, q, strict=False):
            if math.isfinite(angle):
                turn.w, sine = math.cos(angle / 2.0), math.sin(angle / 2.0)
                turn.x, turn.y, turn.z = (sine * each / math.hypot(*link.axis) for each in link.axis)

    def _add_frames(self, model: ArmModel) -> list[Message]:
        """Returns each link's rotation. A link's frame is on its joint, with the base's axes at zero."""
        names = [BASE_FRAME, *model.joint_names]
        origins = [(0.0, 0.0, 0.0), *(link.point for link in model.links)]

        def add(parent: int, name: str, origin: Sequence[float]) -> Message:
            frame = self._transforms.transforms.add(parent_frame_id=names[parent], child_frame_id=name)
            offset = frame.translation
            offset.x, offset.y, offset.z = np.subtract(origin, origins[parent]).tolist()
            frame.rotation.w = 1.0
            return frame.rotation

        turns = [add(index, names[index + 1], link.point) for index, link in enumerate(model.links)]
        tool, quaternion = add(model.tool.after_joint, f"{model.side}_tool", model.tool.position), np.empty(4)
        mujoco.mju_mat2Quat(quaternion, np.ravel(model.tool.rotation))
        tool.w, tool.x, tool.y, tool.z = quaternion.tolist()
        return turns
