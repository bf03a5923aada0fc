"""Changes some keys of a settings file, and leaves the rest, comments included, as its owner wrote it."""

import tomllib
from collections.abc import Mapping, MutableMapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.container import OutOfOrderTableProxy
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Table

from cmvr_es.base.errors import InputError
from cmvr_es.base.files import read_text, read_toml
from cmvr_es.base.settings.common import FORMAT_VERSION
from cmvr_es.base.settings.loading import check_settings

Changes = Mapping[str, Any]
"""Values by dotted key. None removes the key."""


def edited(path: Path, changes: Changes) -> str | None:
    """The file's new text, which is known to load, or None if it has these values already."""
    before, wanted = read_toml(path, FORMAT_VERSION), read_toml(path, FORMAT_VERSION)
    for key, value in changes.items():
        _put(wanted, key.split("."), value, path)
    check_settings(wanted, path)
    if wanted == before:
        return None
    text = read_text(path)
    newline = "\r\n" if "\r\n" in text else "\n"
    # tomlkit can misplace a key among scattered tables, so the reader that the edges use has the last word.
    with suppress(TOMLKitError, tomllib.TOMLDecodeError):
        text = text.replace(newline, "\n").removesuffix("\n") + "\n"
        for key, value in changes.items():
            _put(document := tomlkit.parse(text), key.split("."), value, path)
            text = document.as_string()
        if tomllib.loads(text) == wanted:
            return text.replace("\n", newline)
    raise InputError(f"{path}: its layout cannot be edited safely. Set {', '.join(changes)} by hand.")


def _put(table: MutableMapping[str, Any], parts: list[str], value: Any, path: Path) -> None:
    name, *rest = parts
    if value is None and (name not in table or not rest):
        table.pop(name, None)
    elif not rest:
        table[name] = value
    elif name in table:
        if not isinstance(table[name], MutableMapping):
            raise InputError(f"{path}: {name} is not a table, so it has no {rest[0]}. Check the key.")
        _put(table[name], rest, value, path)
    elif isinstance(table, Table):  # A new heading here would capture what is later typed below it.
        table.append(tomlkit.key(parts), value)
    else:
        table[name] = tomlkit.inline_table() if isinstance(table, OutOfOrderTableProxy) else {}
        _put(table[name], rest, value, path)
