import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crystalcode.engine.workspace.path_index import PathIndex

FILLER = [f"lib/remains/domain_{n}.py" for n in range(3000)]
PATHS = ["README.md", "src/", "src/maintenance.py", "src/monkeyrouter.py", *FILLER]
PATHS += ["src/a/main.py", "src/a/key_router.py", "src/a/UserCard.tsx", "src/a/İş 中文.txt"]


@pytest.mark.parametrize(
    ("typed", "best"),
    [
        ("", "README.md"),
        ("readme", "README.md"),
        ("main", "src/a/main.py"),
        ("kr", "src/a/key_router.py"),
        ("uc", "src/a/UserCard.tsx"),
        ("srcamain", "src/a/main.py"),
        ("./src/a/m", "src/a/main.py"),
        ("dom2999", "lib/remains/domain_2999.py"),
        ("ş文", "src/a/İş 中文.txt"),
    ],
)
def test_the_best_comes_first_wherever_it_is_listed(typed, best):
    assert PathIndex(PATHS).search(typed, 50)[0].path == best


def test_only_letters_strewn_over_a_path_are_loose():
    index = PathIndex(PATHS)
    assert [index.search(typed, 1)[0].is_loose for typed in ("mntnc", "srcamain", "rcard", "rcmin")] == [
        *(False, False, False, True)
    ]


@given(st.sets(st.text("abB/.中丸", min_size=1, max_size=7), max_size=12), st.text("ab/中", max_size=4))
def test_it_finds_just_the_paths_that_hold_the_letters_in_order(paths, typed):
    wanted = {path for path in paths if re.search(".*".join(typed), path.lower())}
    assert {match.path for match in PathIndex(paths).search(typed, 50)} == wanted
