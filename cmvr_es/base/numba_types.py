"""Teaches Numba our records, their arrays and their methods. Only the compiler's process imports it.

A record is a pointer, and an array is a pointer and a length, so compiled code never allocates. Calls go by
the callee's annotations, so each function compiles once, and apart from the others.
"""

import ctypes
import inspect
import operator
from enum import Enum
from functools import cache
from typing import Annotated, Any, Self, get_args, get_origin

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typing import templates

from cmvr_es.base.call_graph import Function, owner_of, source_of, symbol
from cmvr_es.base.records import Array, Record, c_type, numbered
from cmvr_es.base.texts import name_id

_POINTER, _INT64 = cgutils.voidptr_t, ir.IntType(64)
C_SCALARS = {
    ctypes.c_double: types.float64,
    ctypes.c_float: types.float32,
    ctypes.c_uint64: types.uint64,
    ctypes.c_bool: types.boolean,
    ctypes.c_uint8: types.uint8,
    ctypes.c_int32: types.int32,
    ctypes.c_uint32: types.uint32,
    ctypes.c_int64: types.int64,
    None: types.none,
}


class RecordType(types.Type):  # type: ignore[misc]
    def __init__(self, record: type[Record]) -> None:
        self.record, self.fields = record, {name: kind for name, kind, *_ in record._fields_}
        super().__init__(f"{record.__module__}.{record.__name__}")


class ArrayType(types.Type):  # type: ignore[misc]
    def __init__(self, item: Any) -> None:
        self.item = item
        super().__init__(f"array of {item.__module__}.{item.__name__}")


extending.register_model(RecordType)(extending.models.OpaqueModel)
extending.register_model(ArrayType)(
    lambda manager, kind: extending.models.StructModel(
        manager, kind, [("data", types.voidptr), ("length", types.int64)]
    )
)


def _value_type(stored: Any) -> Any:
    """Of what is read from a field of this C type. Numbers are widened, as in Python."""
    if scalar := C_SCALARS.get(stored):
        return {types.Integer: types.int64, types.Float: types.float64}.get(type(scalar), scalar)
    return RecordType(stored) if issubclass(stored, Record) else ArrayType(stored._type_)


def _annotated_type(annotation: Any) -> Any:
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin is tuple:
        return types.Tuple([_annotated_type(part) for part in inner])
    if origin is Array:
        return ArrayType(c_type(inner[0]))
    return (
        _annotated_type(inner[0]) if origin is Annotated else _value_type(annotation and c_type(annotation))
    )


def signature_of(function: Function) -> Any:
    declared = inspect.signature(function)
    kinds = [
        owner_of(function) if p.name == "self" or p.annotation is Self else p.annotation
        for p in declared.parameters.values()
    ]
    parameters = [p.replace(default=as_number(p.default)) for p in declared.parameters.values()]
    signature = _annotated_type(declared.return_annotation)(*map(_annotated_type, kinds))
    return signature.replace(pysig=declared.replace(parameters=parameters))


def as_number(value: Any) -> Any:
    """An enum's member or a text, as records store it. Anything else is left as it is."""
    if isinstance(value, tuple):
        return tuple(map(as_number, value))
    if isinstance(value, Enum):
        return numbered(type(value))[value]
    return name_id(value) if isinstance(value, str) else value


@cache
def call_template(function: Function) -> Any:
    """Types a call to a compiled function, and lowers it to a call of its symbol."""
    signature = signature_of(function)

    @extending.lower_builtin(function, types.VarArg(types.Any))  # type: ignore[untyped-decorator]
    def call(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        convention, returned = context.call_conv, signature.return_type
        prototype = convention.get_function_type(returned, signature.args)
        callee = cgutils.get_or_insert_function(builder.module, prototype, symbol(function))
        status, result = convention.call_function(builder, callee, returned, signature.args, arguments)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    seen = signature.as_method() if owner_of(function) else signature
    body = {"key": function, "generic": lambda *_: seen}
    return type(function.__name__, (templates.AbstractTemplate,), body)


def _read(context: Any, builder: Any, stored: Any, pointer: Any) -> Any:
    if scalar := C_SCALARS.get(stored):
        typed = builder.bitcast(pointer, context.get_data_type(scalar).as_pointer())
        return context.cast(
            builder, context.unpack_value(builder, scalar, typed), scalar, _value_type(stored)
        )
    if issubclass(stored, Record):
        return pointer
    if issubclass(stored, ctypes.Array):
        return cgutils.make_anonymous_struct(builder, [pointer, _INT64(stored._length_)])
    target = builder.load(builder.bitcast(pointer, _POINTER.as_pointer()))
    length = builder.zext(cgutils.is_not_null(builder, target), _INT64)
    return cgutils.make_anonymous_struct(builder, [target, length])


def _write(context: Any, builder: Any, stored: Any, pointer: Any, value: Any) -> None:
    if scalar := C_SCALARS.get(stored):
        typed = builder.bitcast(pointer, context.get_data_type(scalar).as_pointer())
        context.pack_value(builder, scalar, context.cast(builder, value, _value_type(stored), scalar), typed)
        return
    if not issubclass(stored, Record):
        length, value = builder.extract_value(value, 1), builder.extract_value(value, 0)
        _require(context, builder, builder.icmp_unsigned("==", length, _INT64(stored._length_)))
    cgutils.raw_memmove(builder, pointer, value, _INT64(ctypes.sizeof(stored)), 1)


def _require(context: Any, builder: Any, condition: Any) -> None:
    with cgutils.if_unlikely(builder, builder.not_(condition)):
        context.call_conv.return_user_exc(
            builder, IndexError, (f"out of bounds in {context.fndesc.qualname}",)
        )


def _field(builder: Any, kind: RecordType, record: Any, name: str) -> Any:
    return builder.gep(record, [_INT64(getattr(kind.record, name).offset)])


def _item(context: Any, builder: Any, kind: ArrayType, array: Any, index: Any) -> Any:
    _require(context, builder, builder.icmp_unsigned("<", index, builder.extract_value(array, 1)))
    return builder.gep(
        builder.extract_value(array, 0), [builder.mul(index, _INT64(ctypes.sizeof(kind.item)))]
    )


class _Attributes(templates.AttributeTemplate):  # type: ignore[misc]
    key = RecordType

    def generic_resolve(self, kind: RecordType, name: str) -> Any:
        if name in kind.fields:
            return _value_type(kind.fields[name])
        method = source_of(vars(kind.record).get(name))
        return method and types.BoundFunction(call_template(method), kind)


def _get_field(context: Any, builder: Any, kind: RecordType, record: Any, name: str) -> Any:
    return _read(context, builder, kind.fields[name], _field(builder, kind, record, name))


def _set_field(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    kind, (record, value) = signature.args[0], arguments
    _write(context, builder, kind.fields[name], _field(builder, kind, record, name), value)


class _GetItem(templates.AbstractTemplate):  # type: ignore[misc]
    def generic(self, arguments: Any, _: Any) -> Any:
        kind = arguments[0]
        return _value_type(kind.item)(kind, types.int64) if isinstance(kind, ArrayType) else None


class _SetItem(templates.AbstractTemplate):  # type: ignore[misc]
    def generic(self, arguments: Any, _: Any) -> Any:
        kind = arguments[0]
        return types.none(kind, types.int64, _value_type(kind.item)) if isinstance(kind, ArrayType) else None


def _get_item(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    return _read(context, builder, kind.item, _item(context, builder, kind, *arguments))


def _set_item(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    kind, (array, index, value) = signature.args[0], arguments
    _write(context, builder, kind.item, _item(context, builder, kind, array, index), value)


templates.infer_getattr(_Attributes)
extending.lower_getattr_generic(RecordType)(_get_field)
extending.lower_setattr_generic(RecordType)(_set_field)
templates.infer_global(operator.getitem)(_GetItem)
templates.infer_global(operator.setitem)(_SetItem)
extending.lower_builtin(operator.getitem, ArrayType, types.int64)(_get_item)
extending.lower_builtin(operator.setitem, ArrayType, types.int64, types.Any)(_set_item)


def _address_of(_: Any, place: Any) -> Any:
    def lower(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        pointer = arguments[0] if isinstance(place, RecordType) else builder.extract_value(arguments[0], 0)
        return builder.ptrtoint(pointer, _INT64)

    return types.int64(place), lower


def _size_of(_: Any, kind: RecordType) -> Any:
    return types.int64(kind), lambda *_: _INT64(ctypes.sizeof(kind.record))


def _exchange(_: Any, address: Any, value: Any) -> Any:
    def lower(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        pointer = builder.inttoptr(arguments[0], _INT64.as_pointer())
        old = builder.atomic_rmw("xchg", pointer, arguments[1], "seq_cst")
        builder.fence("seq_cst")  # Or, on Arm, a later plain store could be seen first.
        return old

    return types.int64(types.int64, types.int64), lower


INTRINSICS = {f.__name__[1:]: extending.intrinsic(f) for f in (_address_of, _size_of, _exchange)}
"""The compiled forms of the functions in `native` that have these names."""
