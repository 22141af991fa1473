import pytest

from crystalcode.engine.config.home import Home
from crystalcode.terminal.attach.registry import PARKED, Registry
from tests.support.product import ROOT


@pytest.mark.parametrize("sample, title", [("parked-1.json", ""), ("parked-1-title.json", "Mend the till")])
def test_the_first_version_of_a_parked_record_opens(product, sample, title):
    product.save("attach/0123456789abcdef.json", (ROOT / "fixtures" / sample).read_text())
    [record] = Registry(Home().root, create=False).records().values()
    assert (record.activity, record.draft, record.flags["--approval"]) == (PARKED, "and the docs", "edit")
    assert record.title == title
