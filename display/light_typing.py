"""What the modules of the first frame need of `typing`, whose import would be a tenth of the launch.

Type checkers see the real names.
"""

from collections import namedtuple

__all__ = ["TYPE_CHECKING", "Any", "NamedTuple", "Protocol"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NamedTuple, Protocol
else:

    class _Definer(type):
        def __new__(mcs, name: str, bases: tuple[type, ...], body: dict) -> type:
            if not bases:
                return super().__new__(mcs, name, bases, body)
            fields = body["__annotations__"]  # From Python 3.14, only with the `__future__` import.
            defaults = [body.pop(field) for field in fields if field in body]
            return type(name, (namedtuple(name, fields, defaults=defaults),), {**body, "__slots__": ()})

    class NamedTuple(metaclass=_Definer):
        pass

    Any = Protocol = object
