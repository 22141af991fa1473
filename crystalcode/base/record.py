"""`Record` is `typing.NamedTuple` at a fifth of the price to define.

That class compiles a constructor and each annotation, and a launch defines a hundred records.
Type checkers see the real one.
"""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar

__all__ = ["Record"]

_MAX_FIELDS = 40
# A named tuple's field readers are written in C and fit any tuple.
_WIDEST = namedtuple("_WIDEST", [f"f{index}" for index in range(_MAX_FIELDS)])  # type: ignore[misc]
_READERS = [getattr(_WIDEST, f"f{index}") for index in range(_MAX_FIELDS)]


class _Tuple(tuple[Any, ...]):
    __slots__ = ()
    _fields: ClassVar[tuple[str, ...]]
    _field_defaults: ClassVar[dict[str, Any]]

    def __new__(cls, /, *values: Any, **named: Any) -> _Tuple:
        fields = cls._fields
        if named or len(values) != len(fields):
            defaults = cls._field_defaults
            try:
                values += tuple([named.pop(n) if n in named else defaults[n] for n in fields[len(values) :]])
            except KeyError as missing:
                raise TypeError(f"{cls.__name__} needs {missing}") from None
            if named or len(values) > len(fields):
                raise TypeError(f"{cls.__name__} takes {', '.join(fields) or 'nothing'}, each once")
        return tuple.__new__(cls, values)

    @classmethod
    def _make(cls, values: Iterable[Any]) -> _Tuple:
        return cls(*values)

    def _replace(self, /, **changes: Any) -> _Tuple:
        changed = tuple.__new__(type(self), map(changes.pop, self._fields, self))
        if changes:
            raise TypeError(f"{type(self).__name__} has no {', '.join(changes)}")
        return changed

    def _asdict(self) -> dict[str, Any]:
        return dict(zip(self._fields, self, strict=True))

    def __getnewargs__(self) -> tuple[Any, ...]:
        return tuple(self)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{n}={v!r}' for n, v in self._asdict().items())})"


def _names_in(annotate: Any) -> Iterable[str]:
    library = __import__("annotationlib")
    names: Iterable[str] = library.call_annotate_function(annotate, library.Format.STRING)
    return names


class _Definer(type):
    def __new__(mcs, name: str, bases: tuple[type, ...], body: dict[str, Any]) -> Any:
        if not bases:
            return super().__new__(mcs, name, bases, body)
        # From Python 3.14, a file without the `__future__` import gives a function for its annotations.
        annotate = body.pop("__annotate_func__", None) or body.pop("__annotate__", None)
        fields = tuple(_names_in(annotate) if annotate else body.get("__annotations__", ()))
        body["_field_defaults"] = {field: body[field] for field in fields if field in body}
        body.update({field: _READERS[index] for index, field in enumerate(fields)})
        return type(name, (_Tuple,), {**body, "__slots__": (), "_fields": fields, "__match_args__": fields})


if TYPE_CHECKING:
    from typing import NamedTuple as Record
else:

    class Record(metaclass=_Definer):
        pass
