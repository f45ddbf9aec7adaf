"""Equality, hash and repr for our attrs classes. Having attrs compile them for each would double its import cost."""

import reprlib

import attrs


class Value:
    """For a class with `@attrs.frozen(eq=False, repr=False)`. It honours the `eq` and `repr` of each field."""

    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        return _compared(self) == _compared(other) if type(other) is type(self) else NotImplemented

    def __hash__(self) -> int:
        return hash((type(self), _compared(self)))

    @reprlib.recursive_repr()
    def __repr__(self) -> str:
        shown = [f"{field.name}={getattr(self, field.name)!r}" for field in _fields(self) if field.repr]
        return f"{type(self).__name__}({', '.join(shown)})"


def _fields(value: object) -> "tuple[attrs.Attribute[object], ...]":
    return attrs.fields(type(value))  # type: ignore[arg-type, no-any-return]


def _compared(value: object) -> tuple[object, ...]:
    return tuple([getattr(value, field.name) for field in _fields(value) if field.eq])
