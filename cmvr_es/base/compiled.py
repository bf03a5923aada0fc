"""Marks the Python that is compiled, and runs its machine code. docs/how-to/develop.md gives the rules.

Numba runs in a child process, once. Every later start only loads the object files that it left.
"""

import ctypes
import fcntl
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from cmvr_es.base.call_graph import Function, call_graph, owner_of, symbol
from cmvr_es.base.errors import CmvrError
from cmvr_es.base.records import Record, c_type

P = ParamSpec("P")
R = TypeVar("R")

INTERPRETED = os.environ.get("NUMBA_DISABLE_JIT", "0") != "0"
"""Run the same source in the interpreter: for a debugger, coverage or a patch, and never on hardware."""
_KEPT_VERSIONS = 4


def compiled(function: Callable[P, R]) -> Callable[P, R]:
    """Compiled code may call it. Python may too, and then runs it interpreted."""
    vars(function)["source"] = function
    return function


def entry(function: Callable[P, R]) -> Callable[P, R]:
    """As `compiled`, but Python calls the machine code, without the GIL and with positional arguments."""

    @wraps(compiled(function))
    def call(*arguments: P.args, **keywords: P.kwargs) -> R:
        result: R = (function if INTERPRETED else _load(function))(*arguments, **keywords)
        return result

    return call


def prepare(*entries: Function) -> None:
    """Makes these ready to call, and says so if that means compiling. Do it before any bus is opened."""
    if not INTERPRETED:
        functions = [vars(function)["source"] for function in entries]
        _compile_missing(functions)
        for function in functions:
            _load(function)


def _compile_missing(functions: list[Function]) -> None:
    if all(_object_file(function).exists() for function in functions):
        return
    with (_cache_folder() / "lock").open("w") as lock:
        print("Compiling the real-time core. This happens once, and can take a minute.", file=sys.stderr)
        fcntl.flock(lock, fcntl.LOCK_EX)  # Both edges may be started at once.
        if missing := [str(path) for path in map(_object_file, functions) if not path.exists()]:
            command = [sys.executable, "-P", "-m", "cmvr_es.base.compiler", *missing]
            environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
            child = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
            if child.returncode:
                log = child.stderr.decode(errors="replace")
                raise CmvrError(f"the real-time core did not compile. Reinstall cmvr-es.\n{log}")
            for function in functions:
                versions = sorted(_cache_folder().glob(f"{symbol(function)}-*.o"), key=os.path.getmtime)
                for old in set(versions[:-_KEPT_VERSIONS]) - {_object_file(function)}:
                    old.unlink()


@cache
def _object_file(function: Function) -> Path:
    name = f"{symbol(function)}-{call_graph(function).fingerprint}.o"
    # Whoever installed the package may have compiled it, for users who cannot write there.
    return _package_cache() / name if (_package_cache() / name).exists() else _cache_folder() / name


def _package_cache() -> Path:
    return Path(__file__).parents[1] / "__pycache__" / "compiled"


@cache
def _cache_folder() -> Path:
    """Beside the bytecode, or else in the user's cache. With neither, every start compiles."""
    users = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    for folder in (_package_cache(), users / "cmvr-es"):
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    return Path(tempfile.mkdtemp(prefix="cmvr-es-"))


class _Raised(ctypes.Structure):
    """How Numba's calling convention passes an exception."""

    _fields_ = (("pickle", ctypes.c_void_p), ("size", ctypes.c_int32))


@cache
def _load(function: Function) -> Callable[..., Any]:
    import llvmlite.binding as llvm  # Late, so that only a program that runs compiled code pays for it.

    _compile_missing([function])
    for c_function in call_graph(function).c_functions:
        llvm.add_symbol(c_function.__name__, ctypes.cast(c_function, ctypes.c_void_p).value)
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine()
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(str(_object_file(function)))
    engine.finalize_object()

    annotations = dict(function.__annotations__)
    returned = annotations.pop("return")
    kinds = [c_type(kind) for kind in annotations.values()]
    if owner := owner_of(function):
        kinds.insert(0, owner)
    result_type, raised_type = c_type(returned or int), ctypes.POINTER(_Raised)
    parameters = [ctypes.POINTER(kind) if issubclass(kind, Record) else kind for kind in kinds]
    prototype = ctypes.CFUNCTYPE(
        ctypes.c_int, ctypes.POINTER(result_type), ctypes.POINTER(raised_type), *parameters
    )
    machine_code = prototype(engine.get_function_address(symbol(function)))
    engine.detach()  # The code must outlive any thread that is running it.

    def call(*arguments: Any) -> Any:
        result, raised = result_type(), raised_type()
        if machine_code(result, raised, *arguments) > 0:
            kind, details, _ = pickle.loads(ctypes.string_at(raised[0].pickle, raised[0].size))
            raise kind(*details)
        return result.value if returned else None

    return call
