"""`cmvr-es configure`: sets keys in a settings file. `calibrate` offers its findings through it."""

import json
import shlex
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from cmvr_es.base.errors import InputError
from cmvr_es.base.files import MAX_KEY_PARTS
from cmvr_es.cli.console import JsonFlag, print_json
from cmvr_es.cli.passive import Keyboard
from cmvr_es.tools.calibration.editing import Changes, edited
from cmvr_es.tools.calibration.store import check_writable, replace_file

WriteFlag = Annotated[
    bool | None,
    typer.Option(
        "--write/--no-write",
        show_default=False,
        help="Put the results in the settings. Without either, a terminal is asked and a script writes none.",
    ),
]
Written = list[dict[str, str]]
"""Each `file` that was changed, with its `previous_file`."""


def configure(
    assignments: Annotated[
        list[str],
        typer.Argument(metavar="KEY=VALUE...", help="Such as feedback.gain=0.3. KEY= removes a key."),
    ],
    settings: Annotated[Path, typer.Option(metavar="FILE", help="Either edge's settings file.")],
    as_json: JsonFlag = False,
) -> None:
    """Set keys in a settings file, keeping its comments and a backup."""
    written = _write({settings: dict(map(_parse, assignments))}, as_json)
    if as_json:
        print_json({"ok": True, "settings_written": written})


def offer(changes: Mapping[Path, Changes], write: bool | None, as_json: bool) -> Written:
    """Makes the changes if `write` or a person says so. Otherwise it says how to make them later."""
    if not changes:
        return []
    if write is None and not as_json:
        write = Keyboard().agrees(f"\nWrite this into {' and '.join(map(str, changes))}, keeping a backup?")
    later = "".join(f"\n  {command_for(path, values)}" for path, values in changes.items())
    if write:
        try:
            return _write(changes, as_json)
        except InputError as error:
            raise InputError(f"{error}\nThe results are not lost. Once that is mended, run:{later}") from None
    if not as_json:
        print(f"No settings were changed. To change them, run:{later}")
    return []


def command_for(path: Path, changes: Changes) -> str:
    assignments = (f"{key}={_spelled(value)}" for key, value in changes.items())
    return shlex.join(["cmvr-es", "configure", "--settings", str(path), *assignments])


def _write(changes: Mapping[Path, Changes], as_json: bool) -> Written:
    """Every file is checked before any is written."""
    texts, written = {path: edited(path, values) for path, values in changes.items()}, []
    for path in filter(texts.get, texts):
        check_writable(path)
    for path, text in texts.items():
        news = f"{path} has these values already."
        if text:
            written.append({"file": str(path), "previous_file": str(kept := replace_file(path, text))})
            news = f"Wrote {path}, and kept the previous one as {kept}. An edge reads it when it next starts."
        if not as_json:
            print(news)
    return written


def _spelled(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value).replace(" ", "")


def _parse(assignment: str) -> tuple[str, Any]:
    """A value is TOML, but text needs no quotes, which the shell would remove."""
    key, equals, text = map(str.strip, assignment.partition("="))
    if not (equals and all(key.split(".")) and key.count(".") < MAX_KEY_PARTS and assignment.isprintable()):
        raise InputError(
            f"{assignment[:80]!r} is not KEY=VALUE. Write it as feedback.gain=0.3, with no spaces."
        )
    if not text:
        return key, None
    if key.endswith("_hash"):  # It may happen to look like a number.
        return key, text.strip("\"'")
    try:
        return key, tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        return key, text
