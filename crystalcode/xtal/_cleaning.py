"""The edits that take a deposited structure to a whole one, and their report of what they did."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from crystalcode.base.wording import counted, some
from crystalcode.xtal import _charges, _hydrogens, _neighbours, _rivals, _solvent, _summary
from crystalcode.xtal._diagnostics import report
from crystalcode.xtal._disorder import Choice
from crystalcode.xtal._document import Edit
from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._graph import Graph
from crystalcode.xtal._limits import ATOMS, Limits
from crystalcode.xtal._parameters import Json, closest
from crystalcode.xtal._solvent import Molecule
from crystalcode.xtal._structure import Flags, Structure
from crystalcode.xtal._subgroups import GONE, Action

_MOST_NAMED = 12
_CLOSE_CALL = 0.1  # Between the occupancies of two alternatives.
_MUCH_MISSING = 0.9


class _Cleaning:
    """One edit and its report. Atoms keep their old indices until `result` makes the new structure."""

    def __init__(self, s: Structure, limits: Limits) -> None:
        if not s.sites:
            raise XtalError("invalid_input", "The structure has no atoms. Load another.")
        limits.check(ATOMS, s.n_atoms, lambda most: f"Use a cell of at most {most:,}.")
        self.s, self.limits, self.action = s, limits, Action(s)
        self.kept: Flags = np.ones(s.n_atoms, bool)
        self.entries: dict[str, list[Json]] = {"removed": [], "added": [], "kept": []}
        self.unsure: list[str] = []
        self._is_resolved = False

    @cached_property
    def _near(self) -> _neighbours.Pairs:
        return _neighbours.pairs(self.s, _rivals.reach(self.s), self.limits)

    @cached_property
    def choice(self) -> Choice:
        return Choice(self.s, self._near, self.action)

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.s, self._near, self.choice.kept)

    @cached_property
    def solvent(self) -> _solvent.Contents:
        return _solvent.find(self.graph, self.action)

    def labels(self, atoms: Iterable[int]) -> list[str]:
        sites = np.unique(self.s.atoms.sites[list(atoms)]).tolist()
        return list(dict.fromkeys(self.s.sites[index].label for index in sites))

    def named(self, atoms: Iterable[int]) -> str:
        return some(self.labels(atoms), _MOST_NAMED)

    def enter(self, heading: str, what: str, atoms: Sequence[int], **more: object) -> None:
        if len(atoms):
            self.entries[heading].append(
                {"what": what, **more, "n_atoms": len(atoms), "sites": self.labels(atoms)}
            )

    def enter_molecules(self, heading: str, what: str, molecules: Sequence[Molecule]) -> None:
        alike: dict[tuple[str, str, str], list[Molecule]] = defaultdict(list)
        for each in molecules:
            formula = _summary.spelled(_summary.in_order(Counter(self.s.atoms.elements[each.atoms].tolist())))
            alike[formula, each.name, each.remark].append(each)
        for (formula, name, remark), found in alike.items():
            atoms = [atom for each in found for atom in each.atoms]
            self.enter(
                heading, remark or f"{what} {name or 'molecule'}", atoms, formula=formula, count=len(found)
            )
            if "counter-ion" in remark or remark.startswith("may be"):
                notes = self.limits.warnings if "counter-ion" in remark else self.unsure
                notes.append(f"Kept {formula} ({self.named(atoms)}), which {remark}.")
            elif heading == "removed" and not name:
                self.unsure.append(
                    f"{formula} ({self.named(atoms)}) is no common solvent. It went as a neutral guest."
                )

    def resolve(self) -> None:
        kept, rivals = self.choice.kept, self.choice.rivals
        self.kept &= kept
        self._is_resolved = True
        lost = np.flatnonzero(~kept).tolist()
        has_rival = {atom for atom in lost if self.s.atoms.numbers[atom] == 1 or self.choice.is_ousted(atom)}
        self.enter("removed", "other alternatives", sorted(has_rival))
        self.enter("removed", "sites that are mostly empty", [atom for atom in lost if atom not in has_rival])
        self.enter("kept", "made whole", np.flatnonzero(kept & rivals.in_doubt).tolist())

    def doubt_the_choice(self) -> None:
        """Notes where the choice of alternatives was unsure, for the atoms that are still there."""
        rivals, atoms = self.choice.rivals, self.s.atoms
        doubts: dict[str, list[int]] = defaultdict(list)
        for atom in np.flatnonzero(self.kept & rivals.in_doubt & (atoms.numbers > 1)).tolist():
            weights = [rivals.weights[each] for each in rivals.of[atom]]
            if rivals.for_silicon & {atom, *rivals.places[atom]}:
                doubts["Si and Al shared {}. The Al were put apart, up to their number."].append(atom)
            elif any(atoms.numbers[each] != atoms.numbers[atom] for each in rivals.places[atom]):
                doubts["Other elements shared the place of {}. Only the most occupied was kept."].append(atom)
            elif any(weight > rivals.weights[atom] - _CLOSE_CALL for weight in weights):
                doubts["The alternatives of {} were about as likely. Geometry chose these."].append(atom)
            elif rivals.weights[atom] + sum(weights) < _MUCH_MISSING and not rivals.is_guessed[atom]:
                doubts["Much of the time {} is empty in the file. What was kept is now whole."].append(atom)
        doubts["No choice kept the ligand of {} whole. Look at it, and choose with delete_atoms."] = [
            atom for atom in (*self.choice.incomplete, *self.choice.cuts()) if self.kept[atom]
        ]
        doubts[
            "The file lists {} as whole, but they cannot be there with their neighbours, so they went."
        ] = [
            atom
            for atom in np.flatnonzero(rivals.is_guessed & ~self.choice.kept & (atoms.numbers > 1)).tolist()
            if not self.choice.is_ousted(atom) and any(self.kept[link.atom] for link in rivals.covalent[atom])
        ]
        doubts["The linker of {} is mostly absent, so it went. The framework now has vacancies."] = [
            atom
            for unit in self.choice.units
            if len({link.atom for a in unit for link in rivals.dative[a]}) > 1 and rivals.covalent[unit[0]]
            if not any(self.choice.kept[each] for a in unit for each in (a, *rivals.of[a]))
            for atom in unit
        ]
        self.unsure += [text.format(self.named(found)) for text, found in doubts.items() if found]

    def doubt_the_hydrogens(self, hosts: list[str]) -> None:
        """Notes where the added hydrogens are unsure. `hosts` are the carbons and nitrogens that got some."""
        graph, atoms = self.graph, np.flatnonzero(self.kept).tolist()
        if any(graph.protons[atom] for atom in atoms if graph.elements[atom] == "C"):
            self.unsure += [
                f"The file has other hydrogens, but lacked some on {some(hosts, _MOST_NAMED)}. "
                "Their number was judged from bond lengths and angles."
            ] * bool(hosts)
        elif hosts:
            nitrogens = (a for a in atoms if graph.elements[a] == "N" and a not in self.solvent.ammonium)
            if either := [a for a in nitrogens if len(graph.covalent[a]) == 2 and not graph.dative[a]]:
                self.unsure.append(
                    f"Only bond lengths and angles tell whether {self.named(either)} is N or NH."
                )

    def remove_solvent(self, bound: bool) -> None:
        found = self.solvent
        for what, molecules in (("free", found.free), ("bound", found.bound * bound)):
            self.enter_molecules("removed", what, molecules)
            self.kept[[atom for each in molecules for atom in each.atoms]] = False
        self.enter_molecules("kept", "bound", [*found.kept, *(found.doubtful if bound else found.bound)])
        if not self._is_resolved:
            self._remove_other_places()
        metals = {
            link.atom for each in found.bound * bound for a in each.atoms for link in self.graph.dative[a]
        }
        metals = {metal for metal in metals if self.graph.elements[metal] not in _charges.LOOSE_IONS}
        if bare := [m for m in metals if sum(self.kept[link.atom] for link in self.graph.dative[m]) < 4]:
            self.unsure.append(
                f"Without its solvent, {self.named(bare)} has under four bonds. The real node may rearrange."
            )
        if bound and (
            guessed := [atom for atom in found.protons.guessed if len(self.graph.dative[atom]) == 1]
        ):
            self.unsure.append(
                f"To balance the charge, some of {self.named(guessed)} were kept as hydroxide. "
                "They may be water, F or Cl."
            )

    def _remove_other_places(self) -> None:
        """With the disorder left as it is, the other places of a solvent must go with it."""
        chosen, rivals = self.choice.kept, self.choice.rivals
        stays = self.kept & chosen
        others = [
            atom
            for unit in self.choice.units
            if not stays[unit].any() and not any(stays[each] for atom in unit for each in rivals.of[atom])
            if chosen[unit].any()
            or {"O", "H"}.issuperset(self.graph.elements[atom] for atom in unit)
            or any(map(self.choice.is_ousted, unit))
            for atom in unit
            if self.kept[atom]
        ]
        if stays.any():
            self.enter("removed", "other places of solvent", others)
            self.kept[others] = False

    def result(self, hydrogens: Mapping[int, int] = {}) -> tuple[Structure, list[int | None]]:
        """The structure of the kept atoms, and for each of its sites the `hydrogens` that were asked for."""
        if not self.kept.any():
            raise XtalError("invalid_input", "That would leave no atom. Choose fewer, with delete_atoms.")
        kinds = np.where(self.kept, 0, GONE)
        for atom, count in hydrogens.items():
            kinds[atom] = count + 1 if self.kept[atom] else GONE
        made, firsts = self.action.restricted(kinds)
        if self._is_resolved:
            made = replace(
                made, sites=tuple(site._replace(occupancy=1.0, assembly="", group="") for site in made.sites)
            )
        return made, [hydrogens.get(atom) for atom in firsts]

    def edit(self, made: Structure, what: str) -> Edit:
        before, after = (_summary.formula(_summary.amounts(each)) for each in (self.s, made))
        account = {
            "formula_before": before,
            "formula_after": after,
            **self.entries,
            "unsure": self.unsure,
            "n_operations_before": len(self.s.operations),
            "n_operations_after": len(made.operations),
        }
        change = "nothing to do" if made == self.s else f"{before} to {after}"
        return Edit(made, f"{what}: {change}", fields={"report": account})


def _flagged(wanted: Sequence[str], present: Sequence[str], noun: str) -> Flags:
    """Flags the sites whose name is wanted. Letter case counts only where it tells two apart."""
    found = np.zeros(len(present), bool)
    for name in wanted:
        matching = [each == name if name in present else each.lower() == name.lower() for each in present]
        if not any(matching):
            hint = closest(name, present) or f" There are {some(list(dict.fromkeys(present)), _MOST_NAMED)}."
            raise XtalError("invalid_argument", f"No site has the {noun} {name[:40]!r}.{hint}")
        found |= matching
    return found


def delete_atoms(
    s: Structure,
    limits: Limits,
    labels: Sequence[str] | None,
    elements: Sequence[str] | None,
    indices: Sequence[int] | None,
) -> Edit:
    if not (labels or elements or indices):
        raise XtalError("invalid_argument", "delete_atoms needs labels, elements or indices.")
    cleaning = _Cleaning(s, limits)
    if indices and max(indices) >= s.n_atoms:
        raise XtalError(
            "invalid_argument", f"There is no atom {max(indices)}. They count from 0 to {s.n_atoms - 1}."
        )
    sites = _flagged(labels or (), [site.label for site in s.sites], "label")
    sites |= _flagged(elements or (), [site.element for site in s.sites], "element")
    cleaning.kept = ~sites[s.atoms.sites]
    cleaning.kept[list(indices or ())] = False
    cleaning.enter("removed", "as asked", gone := np.flatnonzero(~cleaning.kept).tolist())
    return cleaning.edit(cleaning.result()[0], f"Delete {counted(len(gone), 'atom')}")


def remove_solvent(s: Structure, limits: Limits, bound: bool) -> Edit:
    (cleaning := _Cleaning(s, limits)).remove_solvent(bound)
    return cleaning.edit(
        cleaning.result()[0], "Remove free and bound solvent" if bound else "Remove free solvent"
    )


def resolve_disorder(s: Structure, limits: Limits) -> Edit:
    (cleaning := _Cleaning(s, limits)).resolve()
    cleaning.doubt_the_choice()
    return cleaning.edit(cleaning.result()[0], "Resolve the disorder")


def prepare(s: Structure, limits: Limits, bound: bool) -> Edit:
    cleaning = _Cleaning(s, limits)
    found = cleaning.solvent
    cleaning.resolve()
    if not found.is_molecular:
        cleaning.remove_solvent(bound)
    elif found.free:  # Without them it would be another crystal, full of holes.
        cleaning.enter_molecules("kept", "free", found.free)
        cleaning.unsure.append(
            "This is a molecular crystal, so its solvent stays. remove_solvent takes it out."
        )
    cleaning.doubt_the_choice()
    bare, wanted = cleaning.result({**found.protons.counts, **found.ammonium})
    own = limits.quiet()
    made, added = _hydrogens.add(bare, None, own, wanted)
    for element, hosts in added.items():
        entry = {"what": f"hydrogens on {element}", "n_atoms": sum(hosts.values()), "sites": list(hosts)}
        cleaning.entries["added"].append(entry)
    cleaning.doubt_the_hydrogens(list(added.get("C", Counter()) + added.get("N", Counter())))
    if guessed := [atom for atom in found.protons.guessed if len(cleaning.graph.dative[atom]) > 1]:
        cleaning.unsure.append(
            f"The bonds of {cleaning.named(guessed)} lie between oxide's and hydroxide's. The charge gave "
            "the number of hydroxides, and they were put far apart."
        )
    if found.protons.charge and not found.is_molecular:
        cleaning.unsure.append(
            f"By usual oxidation states the cell has a charge of {found.protons.charge:+}. Counter-ions or "
            "protons may be missing from the file, or a ligand was misjudged."
        )
    elif found.protons.charge is None and cleaning.kept[list(found.protons.counts)].any():
        cleaning.unsure.append(
            "The cell's charge could not be judged, so check the protons of the metal nodes."
        )
    findings = [each for each in report(made, limits.quiet())["diagnostics"] if each["severity"] != "info"]
    cleaning.unsure += [*own.warnings, *(f"Last check: {each['message']}" for each in findings)]
    return cleaning.edit(made, "Prepare")


def leftovers(s: Structure, limits: Limits) -> list[str]:
    """What is still in the pores, for whoever measures them."""
    said = []
    with suppress(XtalError):  # It is only advice.
        cleaning = _Cleaning(s, limits.quiet())
        if len(doubted := np.flatnonzero(cleaning.choice.rivals.in_doubt)):
            said.append(
                f"Disorder is still there, and every alternative counts as whole: {cleaning.named(doubted)}. "
                "Run prepare first."
            )
        found = cleaning.solvent
        if atoms := [
            atom for each in (*found.free, *found.bound * (not found.is_molecular)) for atom in each.atoms
        ]:
            verb = "remove_solvent" if found.is_molecular else "prepare"
            said.append(
                f"Solvent is still there, and takes up room: {cleaning.named(atoms)}. Run {verb} first."
            )
    return said
