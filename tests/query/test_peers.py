"""Generated documents give the same results here as in jq and xmllint."""

import json
import random
import shutil
import subprocess
from xml.etree.ElementTree import canonicalize
from xml.sax.saxutils import escape, quoteattr

import pytest

from crystalcode.api import ToolError


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def words(chance):
    return "".join(chance.choices("ab01 ~/\\\"':,=[]{}<>&\né中😀", k=chance.randrange(6)))


def value(chance, depth):
    kind = chance.randrange(4 if depth else 2) if depth < 4 else 3
    size = range(chance.randrange(5) + depth // 4)
    if kind == 3:
        return {words(chance): value(chance, depth - 1) for _ in size}
    if kind == 2:
        return [value(chance, depth - 1) for _ in size]
    # Only numbers that jq 1.6 prints as they were written.
    return words(chance) if kind else chance.choice([True, False, None, 0.25, chance.randrange(-999, 999)])


@needs("jq")
@pytest.mark.parametrize("seed", range(10))
def test_every_pointer_agrees_with_jq(file, seed):
    chance = random.Random(seed)
    document = [value(chance, 4) for _ in range(5)]
    ask = file("a.json", json.dumps(document, ensure_ascii=seed % 2, indent=seed % 3 or None))
    program = r"""path(..) as $p
        | ($p | map("/" + (tostring | gsub("~"; "~0") | gsub("/"; "~1"))) | join("")),
          "§", getpath($p), "§" """
    fields = subprocess.check_output(["jq", "-j", program, ask.path], encoding="utf-8").split("§")
    expected = dict(zip(fields[:-1:2], fields[1::2], strict=True))
    assert len(expected) > 10
    assert {pointer: ask(pointer) for pointer in expected} == expected


def element(chance, depth):
    name = chance.choice(["a", "b", "p:a", "é"])
    names = chance.sample(["x", "y", "p:x"], chance.randrange(3))
    tag = name + "".join(f" {each}={quoteattr(words(chance))}" for each in names)
    parts = [element(chance, depth - 1) for _ in range(chance.randint(depth // 2, depth))]
    extras = [escape(words(chance)), f"<![CDATA[{escape(words(chance))}<]]>", "<!-- <a> -->", "<?b c?>"]
    parts += chance.sample(extras, chance.randrange(3))
    chance.shuffle(parts)
    return f"<{tag}>{''.join(parts)}</{name}>" if parts else f"<{tag}/>"


def paths(chance):
    """A selector, and the XPath that means the same."""
    selector = xpath = ""
    for n in range(count := chance.randint(1, 3)):
        axis = chance.choice(["/", "//"]) if n else "//"
        attribute = "@" * (n == count - 1 and chance.random() < 0.3)
        name = chance.choice("xy" if attribute else "abé*")
        selector += f"{axis}{attribute}{name}"
        xpath += f"{axis}{attribute}*" + f"[local-name()='{name}']" * (name != "*")
        if chance.random() < 0.3:
            position = f"[{chance.randint(1, 4)}]"
            selector, xpath = selector + position, f"({xpath}){position}"
    return selector, xpath


@needs("xmllint")
@pytest.mark.parametrize("seed", range(10))
def test_paths_agree_with_xmllint(file, seed):
    def xmllint(xpath):
        return subprocess.check_output(["xmllint", "--xpath", xpath, ask.path], encoding="utf-8")[:-1]

    def wrapped(markup):
        return f'<r xmlns="urn:d" xmlns:p="urn:p">{markup}</r>'

    chance = random.Random(seed)
    ask = file("a.xml", '<?xml version="1.0" encoding="utf-8"?>' + wrapped(element(chance, 4)))
    for _ in range(12):
        selector, xpath = paths(chance)
        count = int(xmllint(f"count({xpath})"))
        with pytest.raises(ToolError, match=f": {count} match" if count else "^No |; the last is"):
            ask(selector, offset=count + 1)
        if not count:
            continue
        position = "" if count == 1 else f"[{chance.randint(1, count)}]"
        selector, xpath = selector + position, f"({xpath}){position}"
        if "@" in selector:
            assert ask(selector) == xmllint(f"string({xpath})")
        else:
            assert ask(f"{selector}/text()") == xmllint(f"string({xpath})").strip()
            assert canonicalize(wrapped(ask(selector))) == canonicalize(wrapped(xmllint(xpath)))
