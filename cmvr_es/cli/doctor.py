"""`cmvr-es doctor`: what is wrong with a rig, and how to fix it."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated

import typer

from cmvr_es.base.files import shipped
from cmvr_es.base.joints import Side
from cmvr_es.cli.backends import Backends
from cmvr_es.cli.console import JsonFlag, print_json, silence_libraries
from cmvr_es.cli.options import ArmChoice
from cmvr_es.cli.settings import load_either
from cmvr_es.devices.port import OpenBus
from cmvr_es.tools.doctor.arm import Settings
from cmvr_es.tools.doctor.examination import Computer, examine
from cmvr_es.tools.doctor.text import describe, summary


def doctor(
    settings: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Either edge's. Without one, both simulated edges'.")
    ] = None,
    arms: Annotated[ArmChoice | None, typer.Option(case_sensitive=False, help="Which arms to check.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Check the buses, motors, timing, keys and peer. No motor is enabled."""
    silence_libraries()
    paths = (
        [settings] if settings else [shipped("settings") / f"{edge}-sim.toml" for edge in ("robot", "ume")]
    )
    checks, entries = [], []
    for path in paths:
        loaded = load_either(path, {"arms": arms})
        found = list(examine(loaded, path, Computer(claim_bus)))
        checks += found
        entries += [{**check._asdict(), "ok": check.ok, "edge": loaded.edge} for check in found]
        if not as_json:
            print(f"{loaded.edge}-edge, {path.name}", *describe(found), "", sep="\n")
    ok = all(check.ok for check in checks)
    if as_json:
        print_json({"ok": ok, "checks": entries})
    else:
        print(summary(checks))
    raise typer.Exit(0 if ok else 1)


@contextmanager
def claim_bus(settings: Settings, side: Side) -> Iterator[OpenBus]:
    with ExitStack() as stack:
        yield Backends(settings, time.monotonic, stack).bus_opener(side)
