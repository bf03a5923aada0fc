"""The compiler's process: `python -m cmvr_es.base.compiler FILE...` writes each entry's object file."""

import os

# Each function is lowered unoptimised, and each entry optimised once, as a whole.
os.environ |= {"NUMBA_OPT": "0", "NUMBA_LOOP_VECTORIZE": "0", "NUMBA_CPU_NAME": "generic"}

import sys
from concurrent.futures import ProcessPoolExecutor
from enum import EnumType
from importlib import import_module
from multiprocessing import get_context
from operator import attrgetter
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import llvmlite.binding as llvm
from numba import types
from numba.core import compiler, registry
from numba.core.compiler_lock import global_compiler_lock

from cmvr_es.base import native
from cmvr_es.base.call_graph import Function, call_graph, globals_of, is_c_function, source_of, symbol
from cmvr_es.base.numba_types import C_SCALARS, INTRINSICS, as_number, call_template, signature_of

_MOST_WORKERS = 4


def _function_named(name: str) -> Function:
    module, qualified = name.split("@")
    function: Function = attrgetter(qualified)(import_module(module)).source
    return function


class _Typed:
    def __init__(self, kind: Any) -> None:
        self._numba_type_ = kind


def _as_compiled(value: Any) -> Any:
    """What a global stands for in compiled code."""
    if function := source_of(value):
        return _Typed(types.Function(call_template(function)))
    if is_c_function(value):
        signature = C_SCALARS[value.restype](*map(C_SCALARS.get, value.argtypes))
        return types.ExternalFunction(value.__name__, signature)
    if isinstance(value, EnumType):
        members = ModuleType(value.__name__)
        vars(members).update(
            {name: as_number(member) for name, member in vars(value)["_member_map_"].items()}
        )
        return members
    if getattr(value, "__module__", "") == native.__name__:
        return INTRINSICS[value.__name__]
    return as_number(value)


def _lower(name: str) -> str:
    """One function as LLVM's text. Those that it calls are only declared."""
    function = _function_named(name)
    known = {"__name__": function.__module__} | {k: _as_compiled(v) for k, v in globals_of(function).items()}
    signature, flags = signature_of(function), compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.error_model = "numpy"  # Dividing by zero gives a number that the last check denies.
    typing, target = registry.cpu_target.typing_context, registry.cpu_target.target_context
    for callee in call_graph(function).functions:
        call_template(callee)
    with global_compiler_lock:
        library = target.with_aot_codegen(name).codegen().create_library(name)
        result = compiler.compile_extra(
            typing, target, FunctionType(function.__code__, known), signature.args, signature.return_type,
            flags, {}, library,
        )  # fmt: skip
        library.finalize()
    module = llvm.parse_assembly(library.get_llvm_str())
    module.get_function(result.fndesc.llvm_func_name).name = name
    return str(module)


def _link(path: Path, name: str, parts: list[str]) -> None:
    module = llvm.parse_assembly(parts[0])
    for part in parts[1:]:
        module.link_in(llvm.parse_assembly(part))
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name != name:
            value.linkage = "internal"
    machine = llvm.Target.from_default_triple().create_target_machine(opt=2, jit=True)
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=1))
    builder.getModulePassManager().run(module, builder)
    with (unfinished := path.with_suffix(".tmp")).open("wb") as file:
        file.write(machine.emit_object(module))
        file.flush()
        os.fsync(file.fileno())  # Half a file, after a power cut, would be run as it is.
    unfinished.replace(path)


def main(paths: list[Path]) -> None:
    graphs = {path: call_graph(_function_named(path.stem.split("-")[0])) for path in paths}
    for path, graph in graphs.items():
        if not path.stem.endswith(graph.fingerprint):
            sys.exit(f"{path.stem} is not as its source says. To patch it, set NUMBA_DISABLE_JIT=1.")
    names = list(dict.fromkeys(symbol(function) for graph in graphs.values() for function in graph.functions))
    registry.cpu_target.target_context.refresh()  # Before the fork, so that it is done once.
    workers = min(len(os.sched_getaffinity(0)), _MOST_WORKERS)
    with ProcessPoolExecutor(workers, get_context("fork")) as pool:
        lowered = dict(zip(names, pool.map(_lower, names), strict=True))
        links = [
            pool.submit(
                _link, path, symbol(graph.functions[0]), [lowered[symbol(f)] for f in graph.functions]
            )
            for path, graph in sorted(graphs.items(), key=lambda item: -len(item[1].functions))
        ]
        for link in links:
            link.result()


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]])
