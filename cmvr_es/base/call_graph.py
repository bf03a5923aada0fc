"""All that one compiled function reaches, and a fingerprint that changes whenever any of it does."""

import ctypes
import hashlib
import platform
import sys
from collections.abc import Callable, Iterator
from enum import EnumType
from functools import cache
from importlib.metadata import version
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, get_args

from cmvr_es.base.records import Record

Function = Callable[..., Any]


class CallGraph(NamedTuple):
    functions: list[Function]
    c_functions: list[Any]
    fingerprint: str


def symbol(function: Function) -> str:
    return f"{function.__module__}@{function.__qualname__}"


def source_of(value: object) -> Function | None:
    """The plain function behind `value`, if that is marked as compiled."""
    return getattr(value, "source", None) if callable(value) else None


def is_c_function(value: object) -> bool:
    return isinstance(value, ctypes._CFuncPtr)  # type: ignore[attr-defined]


def owner_of(function: Function) -> type[Record] | None:
    """The class of a method."""
    name, dot, _ = function.__qualname__.partition(".")
    return function.__globals__[name] if dot else None


def globals_of(function: Function) -> dict[str, Any]:
    known = function.__globals__
    return {name: known[name] for name in function.__code__.co_names if name in known}


@cache
def call_graph(root: Function) -> CallGraph:
    """A method counts as reached if a function that uses its name can see its class."""
    functions, facts = [root], [_toolchain()]
    c_functions: list[Any] = []
    for function in functions:
        code, used = function.__code__, globals_of(function)
        constants = [constant for constant in code.co_consts if constant is not function.__doc__]
        facts += [
            symbol(function),
            code.co_code.hex(),
            repr((constants, code.co_names, function.__defaults__)),
        ]
        facts += [repr(function.__annotations__), *map(_described, used.values())]
        c_functions += filter(is_c_function, used.values())
        callees = list(used.values())
        for kind in (owner_of(function), *function.__annotations__.values()):
            facts += map(_layout, records := _records_in(kind))
            callees += [vars(record).get(name) for record in records for name in code.co_names]
        functions += [f for f in dict.fromkeys(filter(None, map(source_of, callees))) if f not in functions]
    return CallGraph(functions, c_functions, hashlib.sha256("\n".join(facts).encode()).hexdigest()[:20])


@cache
def _toolchain() -> str:
    glue = [
        Path(__file__).with_name(name).read_text() for name in ("compiler.py", "numba_types.py", "records.py")
    ]
    return repr((version("numba"), version("llvmlite"), sys.version_info[:2], platform.machine(), glue))


def _described(value: Any) -> str:
    if isinstance(value, EnumType):
        return repr(value.__members__)
    if is_c_function(value):
        return repr((value.__name__, value.restype, value.argtypes))
    return value.__name__ if callable(value) or isinstance(value, ModuleType) else repr(value)


@cache
def _layout(record: type[Record]) -> str:
    return repr([(name, kind.__name__) for name, kind, *_ in record._fields_])


@cache
def _records_in(kind: Any) -> tuple[type[Record], ...]:
    def walk() -> Iterator[type[Record]]:
        inner = get_args(kind)
        if isinstance(kind, type) and issubclass(kind, Record):
            inner = tuple(kind.__annotations__.values())
            yield kind
        for part in inner:
            yield from _records_in(part)

    return tuple(dict.fromkeys(walk()))
