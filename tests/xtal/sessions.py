"""What the tests of the session and its front ends share."""

import json

import pytest

from crystalcode.xtal import VERBS, XtalError

QUARTZ_CIF = """data_quartz
_cell_length_a 4.913
_cell_length_b 4.913
_cell_length_c 5.4052
_cell_angle_alpha 90
_cell_angle_beta 90
_cell_angle_gamma 120
_symmetry_space_group_name_H-M 'P 31 2 1'
loop_
_atom_site_label
_atom_site_type_symbol
_atom_site_fract_x
_atom_site_fract_y
_atom_site_fract_z
Si1 Si 0.4701 0 0.33333
O1 O 0.4136 0.2676 0.2141
"""
# In the table's order they load quartz.cif, work on it and close it.
EXAMPLES = [(verb.name, verb.example["arguments"]) for verb in VERBS.values()]
KINDS = [verb.result.partition(":")[0] for verb in VERBS.values()]


def refusal(session, verb, arguments=None):
    before = session.run("list_documents")
    with pytest.raises(XtalError) as caught:
        session.run(verb, arguments)
    assert session.run("list_documents") == before
    return f"{caught.value.code}: {caught.value.message}"


def script(*steps):
    return json.dumps({"verbs": [{"verb": verb, "arguments": arguments} for verb, arguments in steps]})
