"""`cmvr-es replay`."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from cmvr_es.base.errors import InputError
from cmvr_es.base.settings.loading import load_robot_settings, load_ume_settings
from cmvr_es.cli.console import JsonFlag, print_json
from cmvr_es.cli.progress import progress_bar
from cmvr_es.recording.reader import Recording
from cmvr_es.recording.replay import Replay, recorded_tick, tick_with
from cmvr_es.recording.replay import replay as run_replay
from cmvr_es.wire.values import text

_ROWS = 20
_AS_RECORDED = re.compile(
    r"arms|joint_count|(servo|loop)\.rate_hz|(right|left)\.(model|follower_model|calibration)"
)
"""Settings whose effect is in the recording. A change to one would show no difference, and so mislead."""


def replay(
    file: Annotated[Path, typer.Argument(metavar="FILE.mcap", help="One edge's recording.")],
    settings: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Use these settings, and not the recorded ones.")
    ] = None,
    changes: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Such as feedback.gain=0.3.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Feed a recording's inputs through the same tick, and report any output that differs."""
    recording = Recording(file)
    header = recording.header
    overrides = dict(_override(change, header.settings) for change in changes or [])
    if settings:
        load = load_ume_settings if header.edge == "ume" else load_robot_settings
        tick = tick_with(header, load(settings, {"arms": header.settings.get("arms"), **overrides}))
    else:
        tick = recorded_tick(recording, overrides)
    with progress_bar("Replaying", recording.size) as progress:
        result = run_replay(recording, tick, progress)
    if as_json:
        print_json(_document(result))
    else:
        _show(result)
    # With other settings, differences are the answer that was asked for.
    raise typer.Exit(1 if result.mismatches and not (settings or overrides) else 0)


def _override(assignment: str, recorded: Any) -> tuple[str, Any]:
    key, _, value = assignment.partition("=")
    if _AS_RECORDED.fullmatch(key := key.strip()):
        raise InputError(
            f"--set {key}: a replay keeps the recorded arms, models, calibration and rate. Leave it out; "
            "for another model, give --settings."
        )
    for name in key.split(".")[:-1]:
        recorded = {} if recorded.get(name) is None else recorded[name]
        if not isinstance(recorded, dict):
            raise InputError(f"--set {key}: {name} has no keys. Set all of it, as in a settings file.")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        raise InputError(
            f"--set {assignment}: write KEY=VALUE, with the value as in a settings file."
        ) from None


def _document(result: Replay) -> dict[str, Any]:
    changes = [
        {"ticks": change.ticks, "first_at_s": change.first_at, "worst_at_s": change.worst_at}
        | change.worst._asdict()
        for change in result.changes.values()
    ]
    return {
        "ticks": result.ticks,
        "mismatches": result.mismatches,
        "gap_at_s": result.gap_at,
        "changes": changes,
    }


def _show(result: Replay) -> None:
    console = Console(highlight=False)
    console.print(f"Replayed {result.ticks:,} ticks, of which {result.mismatches:,} differed.")
    if result.gap_at is not None:
        console.print(
            f"It stopped at a gap, {result.gap_at:.2f} s in: a tick depends on all those before it."
        )
    if not result.changes:
        return
    table = Table("Output", "Ticks", "From", "Worst at", "Recorded", "Replayed")
    ranked = sorted(result.changes.values(), key=lambda change: (change.worst.size > 0, -change.worst.size))
    for change in ranked[:_ROWS]:
        output, *values = change.worst
        cells = [Text(text(value) if isinstance(value, str) else f"{value:.4f}") for value in values]
        times = (f"{change.first_at:.2f} s", f"{change.worst_at:.2f} s")
        table.add_row(Text(text(output)), f"{change.ticks:,}", *times, *cells)
    if len(ranked) > _ROWS:
        table.caption = f"and {len(ranked) - _ROWS} smaller ones, which --json lists"
    console.print(table)
    console.print(
        "The arm's motion is as recorded: this shows other commands, not where they would have led."
    )
