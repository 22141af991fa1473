"""Real files through the verbs. CRYSTAL_TEST_CIFS names their folder, which has an index.json."""

import json
import os
from pathlib import Path

import pytest

from crystalcode.xtal import Session

FOLDER = os.environ.get("CRYSTAL_TEST_CIFS")
ROWS = json.loads(Path(FOLDER, "index.json").read_text()) if FOLDER else []


@pytest.mark.skipif(not FOLDER, reason="CRYSTAL_TEST_CIFS is not set")
@pytest.mark.parametrize("row", ROWS, ids=[row["file"] for row in ROWS])
def test_a_sample_matches_the_index_before_and_after_a_save(row, tmp_path):
    session, copy = Session(), {"path": tmp_path / "copy.cif"}
    for source in ({"path": Path(FOLDER, row["file"])}, copy):
        assert session.run("load", source)["document"]["density"] == pytest.approx(
            row["density_g_cm3"], abs=1e-3
        )
        info = session.run("info")
        assert info["inspection"]["n_p1_atoms"] == row["p1_atoms"]
        assert info["diagnostics"]["counts"]["error"] == 0
        assert session.run("symmetry")["symmetry"]["number"] == row["space_group_number"]
        two_theta, _ = max(session.run("pxrd")["reflections"], key=lambda reflection: reflection[1])
        assert two_theta == pytest.approx(row["strongest_two_theta_cu_ka"], abs=0.002)
        session.run("save", copy)
