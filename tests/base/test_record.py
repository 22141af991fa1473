"""Our cheap named tuple, against the real one."""

import copy
import pickle
from typing import NamedTuple

import pytest

from crystalcode.base.record import Record


class Ours(Record):
    """A point."""

    x: int
    y: int = 2
    z: int = 3

    @property
    def total(self):
        return sum(self)


class Real(NamedTuple):
    x: int
    y: int = 2
    z: int = 3


@pytest.mark.parametrize(
    "use",
    [
        lambda kind: (kind(1), kind(1, 5), kind(1, 5, 6), kind(z=0, x=9), kind._make(iter([4, 5, 6]))),
        lambda kind: (kind(1)._replace(z=7), kind(1)._asdict(), kind._fields, kind._field_defaults),
        lambda kind: (kind(1).x, kind(1).z, hash(kind(1)), kind.__match_args__),
        lambda kind: repr(kind("a")).removeprefix(kind.__name__),
        lambda kind: (copy.deepcopy(kind([1])), type(pickle.loads(pickle.dumps(kind(1)))) is kind),
    ],
)
def test_a_record_answers_as_a_named_tuple_does(use):
    assert use(Ours) == use(Real)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda kind: kind(),
        lambda kind: kind(1, 2, 3, 4),
        lambda kind: kind(1, x=1),
        lambda kind: kind(1, 2, 3, w=1),
        lambda kind: kind._make([1, 2, 3, 4]),
        lambda kind: kind(1)._replace(w=1),
        lambda kind: setattr(kind(1), "x", 2),
        lambda kind: setattr(kind(1), "w", 2),
    ],
)
@pytest.mark.parametrize("kind", [Ours, Real])
def test_a_record_refuses_what_a_named_tuple_does(kind, misuse):
    with pytest.raises((TypeError, ValueError, AttributeError)):
        misuse(kind)


def test_methods_and_the_docstring_stay():
    assert (Ours(1).total, Ours.__doc__, Ours.__module__) == (6, "A point.", __name__)


def test_fields_may_name_types_that_are_defined_later():
    """This file has no `__future__` import, so from Python 3.14 its annotations are evaluated lazily."""

    class Node(Record):
        value: int
        following: "Node | None" = None

    assert Node._fields == ("value", "following") and Node(1, Node(2)).following.value == 2
