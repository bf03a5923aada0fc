"""`cmvr-es refusals`: the last frames that the Safety Gate refused, and the robot's state at the time."""

import math
from typing import Any

import trio

from cmvr_es.base.messages import Refusal
from cmvr_es.base.settings.common import DEFAULT_ADDRESS
from cmvr_es.cli.console import JsonFlag, print_json
from cmvr_es.cli.options import RobotOption, TlsOption, address_from
from cmvr_es.client.opening import grpc_transport
from cmvr_es.wire.values import text


def refusals(robot: RobotOption = DEFAULT_ADDRESS, tls: TlsOption = None, as_json: JsonFlag = False) -> None:
    """Show the last frames that the robot refused, oldest first."""
    kept = trio.run(grpc_transport(str(address_from("--robot", robot)), tls).fetch_refusals)
    if as_json:
        print_json({"refusals": _plain(kept)})
    else:
        print("\n\n".join(map(_described, kept)) or "The robot has refused nothing since it started.")


def _described(refusal: Refusal) -> str:
    frame, answer, state = refusal.frame, refusal.status.answer, refusal.status.state
    points = sum(len(proposal.points) for proposal in frame.proposals)
    lines = [
        f"{answer.gate.verdict} ({answer.gate.reason}): {answer.gate.detail}",
        f"frame {answer.sequence} of session {text(refusal.session)}: {frame.mode}, quality {frame.quality}, "
        f"proposals {len(frame.proposals)}, points {points}",
        f"the robot was {state.mode}, at {state.time:.3f} s on its clock",
        "q  " + " ".join(f"{value:z6.3f}" for value in state.q),
        "dq " + " ".join(f"{value:z6.3f}" for value in state.dq),
    ]
    if len(answer.findings) > 1:
        lines += [f"proposal {index}: {found.detail}" for index, found in enumerate(answer.findings)]
    return "\n  ".join(lines)


def _plain(value: Any) -> Any:
    """A refused frame may well hold NaN or infinity, which JSON cannot. They become null."""
    if hasattr(value, "_asdict"):
        return {name: _plain(field) for name, field in value._asdict().items()}
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
