"""`cmvr-es calibrate --fit`: a robot arm's friction and payload, from a slow sweep."""

import signal
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

import trio
import typer

from cmvr_es.base.errors import CmvrError, InputError
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.openarms import has_older_masses, how_to_choose
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.base.settings.ume import UmeSettings
from cmvr_es.cli.configure import offer
from cmvr_es.cli.console import print_json
from cmvr_es.cli.options import address_from
from cmvr_es.cli.passive import Keyboard, on_failure_add
from cmvr_es.client.opening import grpc_transport
from cmvr_es.client.rig_settings import address_in, tls_in
from cmvr_es.client.values import Tls
from cmvr_es.tools.fitting import session
from cmvr_es.tools.fitting.judging import Fit, fit_arm, lost_replies
from cmvr_es.tools.fitting.sweep import TOP_SPEED, Sweep

FitFlag = Annotated[
    bool, typer.Option("--fit", help="Sweep the robot's arm, and fit its friction and payload instead.")
]
T = TypeVar("T")


def fit_robot(
    settings: RobotSettings | UmeSettings,
    source: Path,
    robot: str | None,
    tls: Path | None,
    write: bool | None,
    as_json: bool,
) -> None:
    if isinstance(settings, UmeSettings):
        raise InputError(f"--fit: {source} is the exoskeleton's. Give robot-edge's settings.")
    transport = grpc_transport(
        str(address_from("--robot", robot) or address_in(settings)), _keys(settings, tls)
    )
    keyboard = Keyboard()

    def announce(sweep: Sweep) -> None:
        keyboard.tell(f"Sweeping the {sweep.model.side} arm, for about {sweep.seconds:.0f} s.")

    with on_failure_add("Nothing moved."):
        sweeps = _run(partial(session.plan, settings, transport))
        _mention_newer_masses(keyboard, sweeps)
        _confirm(keyboard, sweeps)
    with on_failure_add("Nothing was fitted."):
        recordings = _run(partial(session.record, settings, transport, sweeps, announce))
        fits = [
            (sweep.model, fit_arm(sweep.model, settings.arm(sweep.model.side), recording))
            for sweep, recording in zip(sweeps, recordings, strict=True)
        ]
    if not as_json:
        for model, fit in fits:
            _report(model, fit, source)
        print("\nThen restart robot-edge.")
    changes = {f"{model.side}.{key}": value for model, fit in fits for key, value in fit.settings().items()}
    written = offer({source: changes}, write, as_json)
    if as_json:
        arms = {model.side: _document(model, fit) for model, fit in fits}
        print_json({"ok": True, "arms": arms, "settings_written": written})


def _keys(settings: RobotSettings, given: Path | None) -> Tls | Path | None:
    """Those that are given, or else a planner's if the settings use TLS."""
    if given is None:
        return tls_in(settings)
    if settings.link.tls is None and not given.is_dir():
        raise InputError(f"--tls: there is no folder {given}, and these settings use no TLS. Leave it out.")
    return given


def _run(work: Callable[[], Awaitable[T]]) -> T:
    """A signal cancels `work`, which brakes the arm. Ctrl-C on its own could land in the middle of that."""

    async def run() -> T:
        with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:
            async with trio.open_nursery() as nursery:

                async def cancel_on_signal() -> None:
                    await anext(signals)
                    nursery.cancel_scope.cancel()

                nursery.start_soon(cancel_on_signal)
                result = await work()
                nursery.cancel_scope.cancel()
                return result
        raise CmvrError("interrupted. The arm holds where it is.")

    try:
        return trio.run(run)
    except* CmvrError as group:
        raise group.exceptions[0] from None


def _mention_newer_masses(keyboard: Keyboard, sweeps: Sequence[Sweep]) -> None:
    for model in filter(has_older_masses, (sweep.model for sweep in sweeps)):
        keyboard.tell(
            f"The {model.side} model has OpenArm v1's older masses, which its maker has since changed. For "
            f"the present ones, {how_to_choose('openarm_v1', model)}.\n"
        )


def _confirm(keyboard: Keyboard, sweeps: Sequence[Sweep]) -> None:
    which = f"The robot's {sweeps[0].model.side} arm" if len(sweeps) == 1 else "Each robot arm, in turn,"
    keyboard.tell(
        f"{which} WILL MOVE: forward and outward, up to shoulder height, at up to {TOP_SPEED:.1f} rad/s.\n"
        "Clear its whole reach. Empty the gripper, which opens and closes.\n"
        "Ctrl-C stops it, but keep a hand on the physical emergency stop."
    )
    if keyboard.answer("Type yes to start: ").lower() != "yes":
        raise CmvrError("the answer was not yes.")


def _document(model: ArmModel, fit: Fit) -> dict[str, Any]:
    return {
        "joints": model.joint_names,
        "friction": fit.friction.model_dump(),
        "rotor_inertia": fit.rotor_inertia,
        "payload": fit.payload and fit.payload.model_dump(),
        "mass_scale": fit.mass_scale,
        "residual_before": fit.residual_before,
        "residual_after": fit.residual_after,
        "unheard_s": fit.unheard_s,
    }


def _report(model: ArmModel, fit: Fit, source: Path) -> None:
    print(f"\n{'Unexplained torque, Nm RMS':<28}{'now':>7}{'fitted':>8}")
    for name, before, after in zip(model.joint_names, fit.residual_before, fit.residual_after, strict=True):
        print(f"  {name:<26}{before:>7.3f}{after:>8.3f}")
    if fit.unheard_s:
        print(f"\nWarning: {lost_replies(fit.unheard_s)}")
    print(f"\nIn {source}, under [{model.side}], put these in place of any earlier fit:\n")
    print(fit.toml() if fit.payload else f"{fit.toml()}\n# No payload was found.")
