"""How large a piece of work may be. Each size is checked before its memory is taken."""

from __future__ import annotations

from collections.abc import Callable

from crystalcode.xtal._errors import XtalError

# The ranges of the verbs' parameters. Both ends are allowed, and no profile changes them.
NAME_CHARACTERS = (1, 100)
REPEATS = (1, 1_000_000)
ATOM_INDEX = (0, 1_000_000_000)
HYDROGEN_DISTANCE = (0.7, 1.3)  # Å
SYMPREC = (1e-10, 1)  # Å
RING_ATOMS = (3, 24)
TWO_THETA = (0, 180)  # Degrees.
FWHM = (0.001, 10)  # Degrees.
GRID_SPACING = (0.001, 10)  # Å
PROBE_RADIUS = (0, 10)  # Å
OPTIMIZE_STEPS = (1, 10_000)
DIRECTION_INDEX = (-1000, 1000)
PICTURE_SIDE = (32, 4096)  # Pixels.


class Size:
    """The counts above which the standard profile refuses, and warns."""

    def __init__(self, what: str, refuse: int, warn: int | None = None) -> None:
        self.what, self.refuse, self.warn = what, refuse, warn or refuse


INPUT_BYTES = Size("bytes of input", 64_000_000, warn=16_000_000)
# The parsers spend tens of bytes on each of these, however short it is.
INPUT_LINES = Size("lines of input", 4_000_000)
INPUT_WORDS = Size("words of input", 8_000_000)
CIF_TAGS = Size("CIF tags and blocks", 500_000)
SCRIPT_STEPS = Size("steps of a script", 10_000)
SCRIPT_RESULTS = Size("characters of results so far", 32_000_000)
OPEN_DOCUMENTS = Size("open documents", 100)
OPEN_ATOMS = Size("open atoms", 1_000_000)
ATOMS = Size("atoms", 200_000, warn=50_000)
SITE_IMAGES = Size("symmetry images of sites", 2_000_000)
IMAGE_COMPARISONS = Size("comparisons of symmetry images", 200_000_000)
CLOSE_PAIRS = Size("close pairs of atoms", 5_000_000)
BONDS = Size("listed or drawn bonds", 1_500_000)
RING_STEPS = Size("ring search steps", 60_000_000, warn=20_000_000)
GRID_POINTS = Size("grid points", 4_000_000, warn=1_500_000)
PERIODIC_IMAGES = Size("periodic images", 5_000_000, warn=2_000_000)
TESSELLATED_SPHERES = Size("spheres to tessellate", 400_000, warn=100_000)
REFLECTIONS = Size("reflections", 2_000_000, warn=500_000)
STRUCTURE_FACTOR_TERMS = Size("structure-factor terms", 20_000_000_000, warn=4_000_000_000)
PHASE_FACTORS = Size("phase factors", 200_000_000)
UFF_PAIRS = Size("pairs of atoms", 20_000_000, warn=5_000_000)
UFF_ANGLES = Size("angles", 8_000_000, warn=2_000_000)
UFF_METAL_PATHS = Size("paths of three bonds from metals", 8_000_000)
DRAWN_ATOMS = Size("drawn atoms", 400_000, warn=100_000)
PAINTED_SAMPLES = Size("painted samples", 3_000_000_000)

SIZES = [value for value in list(globals().values()) if isinstance(value, Size)]
PROFILES = {"standard": 1, "generous": 2, "warn_only": 1}
BEYOND_ANY_MACHINE = 10**16  # Even warn_only refuses this: no array could be so long.
Advice = str | Callable[[int], str]  # A sentence on what would fit, perhaps made from the limit.


class Limits:
    """For one verb. `warnings` go into its answer."""

    def __init__(self, profile: str = "standard") -> None:
        self.profile = profile
        self.warnings: list[str] = []

    def quiet(self) -> Limits:
        """The same limits, for a trial or a partial count whose warnings would come twice."""
        return Limits(self.profile)

    def check(self, size: Size, count: float, advice: Advice) -> None:
        warn, refuse = size.warn * PROFILES[self.profile], size.refuse * PROFILES[self.profile]
        if count > refuse and (self.profile != "warn_only" or count > BEYOND_ANY_MACHINE):
            remedy = advice if isinstance(advice, str) else advice(refuse)
            message = f"That needs {count:,.0f} {size.what}, and the limit is {refuse:,}. {remedy}"
            raise XtalError("limit_exceeded", message)
        if count > warn:
            self.warnings.append(f"{count:,.0f} {size.what} is over {warn:,}, and may be slow.")
