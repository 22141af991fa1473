"""A crystallography session for any assistant. Every name in `__all__` keeps working in later releases.

    session = Session()
    session.run("load", {"path": "quartz.cif"})
    session.run("symmetry")["symmetry"]["number"]

Importing this loads no science library. Read the fields of a `Verb` or a `Parameter` by name: a later
release may add some.
"""

from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._parameters import Parameter
from crystalcode.xtal._session import Session
from crystalcode.xtal._verbs import VERBS, Verb

__all__ = ["VERBS", "Parameter", "Session", "Verb", "XtalError"]
