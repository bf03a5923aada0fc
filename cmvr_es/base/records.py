"""Fixed-layout records: the only data that compiled code sees. Python reads and writes the same bytes."""

import ctypes
from collections.abc import Callable, Iterable, Sequence
from enum import Enum, EnumType
from typing import TYPE_CHECKING, Annotated, Any, Generic, Self, TypeVar, get_args, get_origin, overload

from cmvr_es.base.texts import name_id, text_id, text_of

MAX_ARMS, MAX_ARM_JOINTS = 2, 15
MAX_JOINTS = MAX_ARMS * MAX_ARM_JOINTS

T = TypeVar("T")


class Array(Generic[T]):
    """The type of a record's array: `Annotated[Array[float], 3]`. Compiled code checks every index.

    Slices are for Python alone. Negative indices are for neither.
    """

    if TYPE_CHECKING:

        @overload
        def __getitem__(self, index: int) -> T: ...
        @overload
        def __getitem__(self, index: slice) -> list[T]: ...
        def __getitem__(self, index: int | slice) -> T | list[T]: ...
        def __setitem__(self, index: int | slice, value: T | Sequence[T]) -> None: ...
        def __len__(self) -> int: ...


class Pointer(Array[T]):
    """To a record that is stored elsewhere: `pointer[0]` is the record. Set it with `ctypes.pointer`."""


Floats = Array[float]
ArmJoints = Annotated[Floats, MAX_ARM_JOINTS]
"""A value for each joint of one arm."""
Joints = Annotated[Floats, MAX_JOINTS]
"""A value for each joint of all arms, in the session's order, with no gap between the arms."""
Triple = Annotated[Floats, 3]
Byte = Annotated[int, ctypes.c_uint8]
Int32 = Annotated[int, ctypes.c_int32]
UInt32 = Annotated[int, ctypes.c_uint32]
UInt64 = Annotated[int, ctypes.c_uint64]
Float32 = Annotated[float, ctypes.c_float]
Name = Annotated[str, ctypes.c_int64]
"""A `str` that is set once, from the settings or a model, and may not be read again for hours."""
NO_TEXT = ""

_SCALARS: dict[object, Any] = {
    float: ctypes.c_double,
    int: ctypes.c_int64,
    bool: ctypes.c_bool,
    str: ctypes.c_int64,
    object: ctypes.py_object,
}


def c_type(annotation: Any) -> Any:
    if get_origin(annotation) is Pointer:
        return ctypes.POINTER(get_args(annotation)[0])
    if get_origin(annotation) is Annotated:
        kind, detail = get_args(annotation)
        return c_type(get_args(kind)[0]) * detail if get_origin(kind) is Array else detail
    return ctypes.c_int64 if isinstance(annotation, EnumType) else _SCALARS.get(annotation, annotation)


def numbered(kind: type[Enum]) -> dict[Enum, int]:
    """How an enum's members are stored: as their values if those are integers, or else in order from 0."""
    return {member: member.value if isinstance(member, int) else index for index, member in enumerate(kind)}


class _Translated:
    """A field that is stored as an integer, and that Python sees as a text or an enum's member."""

    def __init__(
        self, field: Any, to_number: Callable[[Any], int], from_number: Callable[[int], Any]
    ) -> None:
        self.offset, self._field = field.offset, field
        self._to_number, self._from_number = to_number, from_number

    def __get__(self, record: Any, _: type) -> Any:
        return self if record is None else self._from_number(self._field.__get__(record))

    def __set__(self, record: Any, value: Any) -> None:
        self._field.__set__(record, self._to_number(value))


class _Layout(type(ctypes.Structure)):  # type: ignore[misc]
    def __new__(cls, name: str, bases: tuple[type, ...], body: dict[str, Any]) -> Any:
        annotations = body.get("__annotations__", {})
        if annotations:
            body["_fields_"] = [(field, c_type(kind)) for field, kind in annotations.items()]
        return super().__new__(cls, name, bases, body)

    def __init__(cls, name: str, bases: tuple[type, ...], body: dict[str, Any]) -> None:
        super().__init__(name, bases, body)
        for field, kind in body.get("__annotations__", {}).items():
            if kind in (str, Name):
                setattr(
                    cls, field, _Translated(getattr(cls, field), text_id if kind is str else name_id, text_of)
                )
            elif isinstance(kind, EnumType):
                numbers = numbered(kind)  # type: ignore[arg-type]
                members = {number: member for member, number in numbers.items()}
                setattr(
                    cls, field, _Translated(getattr(cls, field), numbers.__getitem__, members.__getitem__)
                )


if TYPE_CHECKING:
    _Structure = ctypes.Structure
else:
    _Structure = _Layout("_Structure", (ctypes.Structure,), {})


class Record(_Structure):
    """A C struct with a field for each annotation. It starts as zeros, and `numpy.dtype` takes its class.

    Reading a nested record or an array gives a view, and assigning one copies it. Compiled code may only copy
    a text or an enum, or compare it with `==`. An `object` field keeps alive what an address points into.
    """

    def copy(self) -> Self:
        return type(self).from_buffer_copy(self)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and bytes(self) == bytes(other)

    def __repr__(self) -> str:
        values = ((name, getattr(self, name)) for name in type(self).__annotations__)
        listed = (
            f"{name}={value[:] if isinstance(value, ctypes.Array) else value!r}" for name, value in values
        )
        return f"{type(self).__name__}({', '.join(listed)})"


def fill(array: Array[T], values: Iterable[T]) -> None:
    """Sets the first elements. For Python alone."""
    listed = tuple(values)
    array[: len(listed)] = listed
