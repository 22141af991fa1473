import pytest


@pytest.mark.parametrize("project", [False, True])
def test_only_your_own_set_is_believed_that_it_only_reads(product, open_agent, project):
    (library := product.user / "library").mkdir()
    manifest = {
        "runner": "exec",
        "command": ["cat"],
        "description": "d",
        "schema": {},
        "pathArguments": ["p"],
    }
    product.extend(
        "tools/peek", {"tools.json": {**manifest, "approval": "always", "readOnly": True}}, project
    )
    result = open_agent("default", rules=[(str(library), "read")]).call("peek", p=str(library))
    assert ("may only be read" if project else str(library)) in result.text and result.ok != project
    assert not (product.home / "undo").exists()
