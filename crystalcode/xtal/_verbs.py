"""The verbs as one table, from which come the Python API, the command line, the tools and the reference."""

from __future__ import annotations

import reprlib
from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from crystalcode.xtal import _limits, _parameters
from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._formats import FORMATS
from crystalcode.xtal._parameters import Json, Parameter, closest
from crystalcode.xtal._radiations import WAVELENGTHS


class Verb(NamedTuple):
    name: str
    summary: str
    parameters: tuple[Parameter, ...]
    result: str  # The answer's kind, a colon, and its fields.
    example: Json  # A step of a script.
    mutation: bool = False


DOCUMENT = Parameter("document", "string", "The document's name; the active one if not given.")
_FORMATS = tuple(FORMATS)
_DOCUMENTS = "documents: documents[D], active"
_STRUCTURE = "structure: summary = D, description"
_CLEANED = (
    f"{_STRUCTURE}, report{{formula_before, formula_after, removed[E], added[E], kept[E], unsure, "
    "n_operations_before, n_operations_after}"
)
_HISTORY = "history: applied, entries[{description, origin}], can_undo, can_redo"


def _verb(
    name: str,
    summary: str,
    result: str,
    *parameters: Parameter,
    example: Json | None = None,
    mutation: bool = False,
    on_document: bool = True,
) -> Verb:
    step = {"verb": name, "arguments": example or {}}
    return Verb(name, summary, (*parameters, *[DOCUMENT] * on_document), result, step, mutation)


_TABLE = (
    _verb(
        "capabilities",
        "Report the verbs, file formats and libraries that this installation has.",
        "capabilities: capabilities{version, features, engines, bundles, verbs, formats}",
        on_document=False,
    ),
    _verb("list_documents", "List the open documents.", _DOCUMENTS, on_document=False),
    _verb(
        "load",
        "Open a crystal structure from a path or from text, and make it the active document.",
        "loaded: document = D",
        Parameter("path", "path", "The file to read. Give this or text."),
        Parameter("text", "string", "The content of a file. Give this or path."),
        Parameter("format", "string", "If not given, the extension or the content tells.", choices=_FORMATS),
        Parameter(
            "name",
            "string",
            "The document's name. It replaces an open one so named.",
            bounds=_limits.NAME_CHARACTERS,
        ),
        example={"path": "quartz.cif"},
        on_document=False,
    ),
    _verb(
        "save",
        "Write the structure to a file. It replaces only a file that holds nothing more.",
        "saved: path, format, bytes",
        Parameter("path", "path", "The file to write, in a folder that exists.", required=True),
        Parameter("format", "string", "If not given, the extension tells.", choices=_FORMATS),
        example={"path": "copy.cif"},
    ),
    _verb(
        "info",
        "Describe the cell, composition and sites, with the diagnostics.",
        "info: diagnostics = R, inspection{summary = S, cell{lengths, angles, volume}, n_p1_atoms, n_bonds, "
        "composition[{element, count, mass_fraction}], "
        "sites[{index, label, element, frac, occupancy, charge, bonds}]}",
    ),
    _verb(
        "diagnostics",
        "Check for overlaps, missing hydrogens, disorder, odd coordination and lost symmetry.",
        "diagnostics: report = R",
    ),
    _verb(
        "supercell",
        "Repeat the cell along its axes.",
        _STRUCTURE,
        Parameter("repeats", "triple", "Copies along a, b and c.", required=True, bounds=_limits.REPEATS),
        example={"repeats": [2, 1, 1]},
        mutation=True,
    ),
    _verb("wrap", "Move every site into the cell.", _STRUCTURE, mutation=True),
    _verb(
        "hydrogens",
        "Add the hydrogens that the geometry of C, N and O atoms calls for.",
        _STRUCTURE,
        Parameter(
            "distance",
            "number",
            "The length of every new bond, in Å. If not given: 1.09 on C, 1.01 on N and 0.97 on O.",
            bounds=_limits.HYDROGEN_DISTANCE,
        ),
        mutation=True,
    ),
    _verb(
        "prepare",
        "Make a deposited framework ready to simulate: settle disorder, remove solvent, add hydrogens.",
        _CLEANED,
        Parameter("bound", "boolean", "Also remove the solvent that is bound to a metal.", True),
        mutation=True,
    ),
    _verb(
        "resolve_disorder",
        "Keep one consistent alternative of each disordered part, lowering the symmetry where that needs it.",
        _CLEANED,
        mutation=True,
    ),
    _verb(
        "remove_solvent",
        "Remove free solvent. Counter-ions, and the molecules of a molecular crystal, stay.",
        _CLEANED,
        Parameter("bound", "boolean", "Also remove the solvent that is bound to a metal.", False),
        mutation=True,
    ),
    _verb(
        "delete_atoms",
        "Delete sites by label or element, or single atoms by index.",
        _CLEANED,
        Parameter("labels", "names", "Sites, with all their symmetry copies."),
        Parameter("elements", "names", "Every site of these elements."),
        Parameter(
            "indices",
            "indices",
            "Atoms of the whole cell, from 0, as bonds and diagnostics number them. The symmetry is lowered.",
            bounds=_limits.ATOM_INDEX,
        ),
        example={"indices": [8]},
        mutation=True,
    ),
    _verb(
        "symmetry",
        "Find the space group from the atoms' positions.",
        "symmetry: symmetry{number, hm_symbol, pearson_symbol, n_operations, n_atoms, wyckoffs, "
        "site_symmetries, symprec}",
        Parameter(
            "symprec",
            "number",
            "The tolerance in Å. If not given, one that suits the noise.",
            bounds=_limits.SYMPREC,
        ),
        example={"symprec": 0.01},
    ),
    _verb(
        "bonds",
        "List the bonds of the whole cell, judged by covalent radii.",
        "bonds: n_atoms, bonds[{i, j, image, distance, order, explicit}]",
    ),
    _verb(
        "rings",
        "Count the primitive rings of the bonded net, per cell.",
        "rings: max_size, counts[{size, count}], total",
        Parameter("max_size", "integer", "The most atoms in a ring.", 12, bounds=_limits.RING_ATOMS),
        example={"max_size": 12},
    ),
    _verb(
        "pxrd",
        "Simulate the powder X-ray pattern.",
        "pxrd: radiation, n_reflections, reflections[[2θ, I]], points[{two_theta, intensity}]",
        Parameter("radiation", "string", "The source.", "cu-ka", choices=tuple(WAVELENGTHS)),
        Parameter("two_theta_min", "number", "The lowest 2θ, in degrees.", 5, bounds=_limits.TWO_THETA),
        Parameter("two_theta_max", "number", "The highest 2θ, in degrees.", 80, bounds=_limits.TWO_THETA),
        Parameter("fwhm", "number", "The width of a peak, in degrees.", 0.1, bounds=_limits.FWHM),
        Parameter("displacements", "boolean", "Use the file's displacement parameters.", True),
        example={"two_theta_min": 20, "two_theta_max": 30},
    ),
    _verb(
        "porosity",
        "Measure the pores' diameters and channels, and the volume and surface that a probe can reach.",
        "porosity: porosity{spacing, probe_radius, cell_volume, density, largest_included_diameter, "
        "pore_limiting_diameter, channel_dimensionality, n_channels, n_pockets, accessible_volume, "
        "accessible_fraction, accessible_volume_cm3_per_g, surface_area, surface_area_m2_per_g, "
        "reachable_volume, reachable_fraction, reachable_volume_cm3_per_g, reachable_surface_area, "
        "reachable_surface_area_m2_per_g}",
        Parameter("spacing", "number", "The grid's step, in Å.", 0.4, bounds=_limits.GRID_SPACING),
        Parameter("probe_radius", "number", "In Å.", 1.2, bounds=_limits.PROBE_RADIUS),
        example={"spacing": 0.5, "probe_radius": 1.82},
    ),
    _verb(
        "uff_energy",
        "Compute the periodic UFF energy, largest force and stress.",
        "energy: energy_ev, n_atoms, max_force_ev_per_angstrom, stress_gpa",
    ),
    _verb(
        "optimize",
        "Relax the atoms under UFF, keeping the cell and the symmetry.",
        "optimization: optimization{energy_ev, converged, steps, max_force_ev_per_angstrom, n_held_atoms}, "
        "summary = S",
        Parameter("max_steps", "integer", "Stop after this many steps.", 200, bounds=_limits.OPTIMIZE_STEPS),
        Parameter("algorithm", "string", "The minimiser.", "fire", choices=("fire", "lbfgs")),
        Parameter("hold_nodes", "boolean", "Hold the metal nodes that UFF would damage.", True),
        example={"max_steps": 20},
        mutation=True,
    ),
    _verb(
        "render",
        "Draw the atoms, bonds and cell.",
        "picture: format, width, height, path, bytes",
        Parameter(
            "format", "string", "A path ending in .png also selects png.", "svg", choices=("svg", "png")
        ),
        Parameter("width", "integer", "In pixels.", 800, bounds=_limits.PICTURE_SIDE),
        Parameter("height", "integer", "In pixels.", 600, bounds=_limits.PICTURE_SIDE),
        Parameter("path", "path", "The file to write, in a folder that exists."),
        Parameter(
            "direction",
            "triple",
            "The lattice direction [u v w] to look along; an oblique view if not given.",
            bounds=_limits.DIRECTION_INDEX,
        ),
        example={"format": "png", "path": "quartz.png"},
    ),
    _verb("undo", "Take back the document's last edit.", _HISTORY, mutation=True),
    _verb("redo", "Apply again the edit last taken back.", _HISTORY, mutation=True),
    _verb("history", "List the edits that can be taken back, oldest first.", _HISTORY),
    _verb(
        "changes",
        "Group the assistant's edits into unbroken runs, for review.",
        "changes: bursts[{start, len, descriptions, undo_steps}]",
    ),
    _verb("close", "Close the document, without saving it.", _DOCUMENTS),
)
VERBS: Mapping[str, Verb] = MappingProxyType({verb.name: verb for verb in _TABLE})


def find(name: object) -> Verb:
    if isinstance(name, str) and name in VERBS:
        return VERBS[name]
    hint = closest(name, VERBS) or f" The verbs are {', '.join(VERBS)}."
    raise XtalError("unknown_verb", f"There is no verb {reprlib.repr(name)}.{hint}")


def schema(verb: Verb) -> Json:
    return {
        "type": "object",
        "properties": {each.name: _parameters.schema(each) for each in verb.parameters},
        "required": [each.name for each in verb.parameters if each.required],
        "additionalProperties": False,
    }


def checked(verb: Verb, arguments: object) -> Json:
    """A value for every parameter. Null counts as not given, as models send it for that."""
    if not isinstance(arguments, Mapping | None):
        raise XtalError("invalid_argument", f"The arguments of {verb.name} must be an object.")
    declared, given = {each.name: each for each in verb.parameters}, {}
    for name, value in (arguments or {}).items():
        if name not in declared:
            hint = closest(name, declared) or f" It takes {', '.join(declared) or 'none'}."
            raise XtalError("invalid_argument", f"{verb.name} has no parameter {reprlib.repr(name)}.{hint}")
        if value is not None:
            given[name] = _parameters.checked(declared[name], value)
    for each in verb.parameters:
        if each.required and each.name not in given:
            raise XtalError(
                "invalid_argument", f"{verb.name} needs {each.name}: {_parameters.accepted(each)}."
            )
    if verb.name == "render" and given.get("path", "").lower().endswith(".png"):
        given.setdefault("format", "png")
    whole = {name: given.get(name, each.default) for name, each in declared.items()}
    if verb.name == "load" and ("path" in given) == ("text" in given):
        raise XtalError("invalid_argument", "load takes either path or text. Give just one.")
    if verb.name == "pxrd" and whole["two_theta_min"] >= whole["two_theta_max"]:
        message = f"two_theta_min must be below two_theta_max, which is {whole['two_theta_max']:g}."
        raise XtalError("invalid_argument", message)
    return whole
