"""Sites that one name gives to several elements, such as Cu0.75Au0.25, Fe/Ni or 0.8Fe + 0.2Ni."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from crystalcode.base.wording import some
from crystalcode.xtal import _elements
from crystalcode.xtal._limits import Limits
from crystalcode.xtal._structure import Site

_SHARE = r"(?P<share>\d{0,3}\.\d+|\d{1,3})?%?"
_CHARGE = r"(?P<charge>\d[-+](?![\d.]*[a-z]\b)|[-+]\d?(?=[/,;:\s)]|$))?"
_BETWEEN = r"[-+/,;:|&_\s()\[\]]*"
_SHARE_FIRST = re.compile(rf"{_BETWEEN}{_SHARE}\s*(?P<symbol>[A-Z][a-z]?){_CHARGE}{_BETWEEN}")
_SHARE_LAST = re.compile(rf"{_BETWEEN}(?P<symbol>[A-Z][a-z]?){_CHARGE}[:=(]?\s*{_SHARE}{_BETWEEN}")


class Part(NamedTuple):
    element: str
    charge: float
    share: float | None


def _written(name: str) -> list[Part]:
    pattern = _SHARE_FIRST if re.match(r"\(?[\d.]", name) else _SHARE_LAST
    found, at = [], 0
    while at < len(name):
        if not (term := pattern.match(name, at)) or term["symbol"] not in _elements.SYMBOLS:
            return []
        charge = _elements.charge(term["symbol"] + (term["charge"] or ""))
        found.append(Part(term["symbol"], charge, float(term["share"]) if term["share"] else None))
        at = term.end()
    return found


def parts(name: str, is_label: bool = False) -> list[Part]:
    """The elements that share the site, or none if the name is of one. A label's digits are only a number."""
    if not 3 <= len(name) <= 100 or re.fullmatch(r"[A-Z][a-z]?\(?(?:I{2,3}|IV|VI{1,3})\)?", name):  # FeIII
        return []
    has_fractions, has_slashes = re.search(r"\d*\.\d", name), re.search("[/,]", name)
    if is_label:  # Fe/Ni1 and Fe1/Ni1, but also Fe/Ni1A.
        name = re.sub(r"(?<=\d)[A-Za-z]?['\"]*$", "", name)
    found = _written(name)
    if name.isupper() and (has_fractions or has_slashes):
        found = _written(re.sub("[A-Z]+", lambda word: word[0].capitalize(), name))
    elements = [part.element for part in found]
    if len({part[:2] for part in found}) < 2:
        return []
    if not has_fractions and not has_slashes:
        # OH and NH4 are groups, Fe1B and CaB are a site's names, and Fe_Ni is an atom on another's site.
        lettered = all(len(element) == 2 for element in elements)
        plain = name.isupper() or "_" in name or {"H", "D"} & set(elements)
        if plain or (not lettered and (is_label or re.search(r"\d[A-Z]$", name))):
            return []
    if is_label and not has_fractions:
        return [part._replace(share=None) for part in found]
    return found


def _shares(found: list[Part], stated: Mapping[str, float]) -> tuple[list[float], bool]:
    """Each part's fraction of the site, and whether that is a guess."""
    given = [part.share for part in found if part.share is not None]
    if not given:
        known = all(part.element in stated for part in found)
        weights = [stated[part.element] if known else 1.0 for part in found]
        return [weight / sum(weights) for weight in weights], not known
    # Cu3Au gives a ratio, and Cu0.75Au leaves the rest to gold.
    rest = 1.0 if sum(given) >= 1 else (1 - sum(given)) / max(len(found) - len(given), 1)
    weights = [rest if part.share is None else part.share for part in found]
    return [weight / max(sum(weights), 1) for weight in weights], False


def split(
    sites: Sequence[Site],
    names: Sequence[str],
    shared: Mapping[str, list[Part]],
    stated: Mapping[str, float],
    limits: Limits,
) -> list[Site]:
    """The sites, with one for each element of those whose name is in `shared`."""
    if not shared:
        return list(sites)
    # The formula gives the shares only of elements that are on no other site.
    uses = Counter(site.element for site, name in zip(sites, names, strict=True) if name not in shared)
    uses.update(
        element
        for group in {frozenset(p.element for p in found) for found in shared.values()}
        for element in group
    )
    alone = {element: count for element, count in stated.items() if uses[element] == 1}
    shares = {name: _shares(found, alone) for name, found in shared.items()}
    if guessed := [name for name, (_, guess) in shares.items() if guess]:
        limits.warnings.append(f"The file gives no shares for {some(guessed)}, so they were taken as equal.")
    made = []
    for site, name in zip(sites, names, strict=True):
        if name not in shared:
            made.append(site)
            continue
        for (element, charge, _), share in zip(shared[name], shares[name][0], strict=True):
            label = f"{site.label}_{element}" + (f"{charge:+g}" if charge else "")
            occupancy = round(site.occupancy * share, 10)
            made.append(
                site._replace(
                    label=label,
                    element=element,
                    occupancy=occupancy,
                    charge=charge or site.charge,
                    species=None,
                )
            )
    return made


def among(names: Sequence[str], are_labels: bool = False) -> dict[str, list[Part]]:
    """Those of the names that stand for several elements."""
    return {name: found for name in dict.fromkeys(names) if (found := parts(name, are_labels))}
