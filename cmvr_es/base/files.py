"""Reads the TOML files that users write into typed values, or says what to mend."""

import difflib
import hashlib
import json
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from cmvr_es.base.errors import InputError

MAX_FILE_BYTES, MAX_KEY_PARTS = 256 * 1024, 16
_LONG_KEY = re.compile(
    r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+)""" + f"{{{MAX_KEY_PARTS}}}"
)
"""tomllib's time and memory grow with the square of a dotted key's parts."""
_MOST_MISTAKES = 100

AnyCase = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)


class Table(BaseModel):
    """One TOML table. Unknown keys, NaN and infinity are refused."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True)

    def fingerprint(self) -> str:
        """A hash of the values. Comments, layout and keys left at their defaults do not change it."""
        canonical = json.dumps(self.model_dump(mode="json", exclude_defaults=True), sort_keys=True)
        return hashlib.sha256(canonical.encode()).hexdigest()[:16]


TableT = TypeVar("TableT", bound=Table)


def shipped(folder: str) -> Path:
    """A folder such as `settings`: inside the package when installed from a wheel, or else beside it."""
    package = Path(__file__).parents[1]
    installed = package / "shipped" / folder
    return installed if installed.is_dir() else package.parent / folder


def read_text(path: Path, max_bytes: int = MAX_FILE_BYTES, if_larger: str = "Check the path.") -> str:
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
        if len(content) > max_bytes:
            raise InputError(f"{path}: larger than the limit of {max_bytes // 1024} KiB. {if_larger}")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text. Save it as UTF-8.") from None


def read_toml(path: Path, newest_version: int) -> dict[str, Any]:
    if long_key := _LONG_KEY.search(text := read_text(path)):
        line = text.count("\n", 0, long_key.start()) + 1
        raise InputError(
            f"{path}: line {line}: a dotted key is past the limit of {MAX_KEY_PARTS} parts. Remove it."
        )
    try:
        document = tomllib.loads(text)
        repr(document)  # A hexadecimal number can be read at a length that no message could quote.
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path}: not valid TOML: {error}. Write `key = value`, with text in quotes, decimal points, "
            "and lower-case true and false."
        ) from None
    except (RecursionError, ValueError):
        raise InputError(f"{path}: a value is nested too deeply, or a number too long. Remove it.") from None
    version = document.get("format_version")
    if isinstance(version, int) and version > newest_version:
        raise InputError(
            f"{path}: format_version: {version} is from a newer cmvr-es; this one reads up to "
            f"{newest_version}. Upgrade cmvr-es."
        )
    return document


def validate(schema: type[TableT], document: Mapping[str, Any], source: object, **context: Any) -> TableT:
    """Raises one `InputError` that lists the mistakes as `source: key: cause. Fix.`"""
    try:
        return schema.model_validate(document, context=context)
    except ValidationError as error:
        details = error.errors()
        lines = [f"{source}: {_explain(schema, document, detail)}" for detail in details[:_MOST_MISTAKES]]
        if more := len(details[_MOST_MISTAKES:]):
            lines.append(f"{source}: and {more} more, past the limit of {_MOST_MISTAKES} that are listed.")
        raise InputError("\n".join(dict.fromkeys(lines))) from None


def _as_written(document: Any, location: tuple[str | int, ...]) -> tuple[str | int, ...]:
    """One number that stands for every joint is one mistake, so it gets no item number."""
    for depth, part in enumerate(location[:-1]):
        document = document.get(part, {}) if isinstance(document, Mapping) else document[part]
        if not isinstance(document, Mapping | list | tuple):
            return location[: depth + 1]
    return location


def _explain(schema: type[Table], document: Mapping[str, Any], detail: Mapping[str, Any]) -> str:
    location = _as_written(document, detail["loc"])
    key = "".join(f" (item {part + 1})" if isinstance(part, int) else f".{part}" for part in location)
    prefix = f"{key[1:]}: " if key else ""
    match detail["type"]:
        case "extra_forbidden":
            known = _keys_at(schema, location[:-1])
            near = difflib.get_close_matches(str(location[-1]).lower(), known, n=1)
            fix = f"Did you mean {near[0]}?" if near else f"Remove it; the keys here are {', '.join(known)}."
            return f"{prefix}unknown key. {fix}"
        case "missing":
            return f"{prefix}missing. Add it."
        case "value_error":
            return f"{prefix}{detail['ctx']['error']}"
        case "model_type":
            return f"{prefix}{detail['input']!r} is not a table. Put its keys under [{key[1:]}]."
        case "float_type" | "int_type" | "bool_type" if isinstance(detail["input"], str):
            kind = "true or false" if detail["type"] == "bool_type" else "a number"
            return f"{prefix}{detail['input']!r} is text. Write {kind}, with no quotes or unit."
        case _:
            rule = detail["msg"].replace("Input should", "It must").replace("Tuple should", "It must")
            return f"{prefix}{detail['input']!r} is not allowed. {rule.replace('tuple', 'list')}."


def _keys_at(schema: type[Table], location: tuple[str | int, ...]) -> list[str]:
    for part in location:
        if isinstance(part, str):
            annotation = schema.model_fields[part].annotation
            candidates = (annotation, *get_args(annotation))
            schema = next(c for c in candidates if isinstance(c, type) and issubclass(c, Table))
    return list(schema.model_fields)
