import base64
import json
import re
import shutil
import unicodedata
from html.parser import HTMLParser
from pathlib import Path

import pytest

from crystalcode.base.errors import UserError
from crystalcode.conversation import Image, Message, Reasoning, ToolCall, ToolResult
from crystalcode.engine.config.home import Home
from crystalcode.engine.contract.todos import Todo
from crystalcode.engine.store import archive
from tests.support.dialects import Say, call
from tests.support.product import KEY, PNG, ROOT

DIRECTIONS = "\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"
CONTROLS = f"a\x1b[31mb\x1b]0;title\x07c\x9b\x00\x08\x7f\r{DIRECTIONS} &#27; &#x202e; &rlm; z"
MARKUP = """</title></pre></style><script>alert(1)</script><img src=x onerror=alert(1)>" onclick="x
[a](javascript:alert(1)) [b](JaVa&#83;cript:x) [c](data:image/png;base64,AA) [d](//host/x) <vbscript:x>
![e](https://example.com/e.png) [f](https://example.com/"onclick="x '"><b>') [g](file:///etc/passwd)

```"><script>
<script>
```
"""


class Page(HTMLParser):
    def __init__(self, data):
        super().__init__()
        self.source, self.tags, self.text = data.decode(), [], ""
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def values(self, name):
        return [attributes[name] for _, attributes in self.tags if name in attributes]


def rendered(session_id, kind):
    return b"".join(archive.render(Home(), session_id, kind))


def saved(agent, kind):
    return rendered(agent.session.thread.log.id, kind)


def fill(agent, text):
    """Puts the text in every place that an export draws on."""
    thread = agent.session.thread
    thread.state.title, thread.state.todos = text, (Todo("1", text, "pending"),)
    thread.state.surroundings = {"folder": text, "branch": text, "date": text}
    thread.state.put("children", "0" * 32, {"agent": text, "label": text, "status": text})
    arguments = json.dumps({"path": text, text: [{text: text}]})
    diff = f"--- {text}\n+++ {text}\n@@ -0,0 +1,1 @@\n+{text}"
    thread.record([Message("user", text), Reasoning(text), Message("assistant", text)])
    thread.record(
        [ToolCall("1", text, arguments), ToolCall("2", "x", text), ToolResult("1", text, diff=diff)]
    )


@pytest.mark.parametrize("kind", archive.FORMATS)
def test_no_export_holds_a_control_character(agent, kind):
    fill(agent, CONTROLS)
    text = saved(agent, kind).decode()
    assert not {c for c in text if c in DIRECTIONS or unicodedata.category(c) == "Cc"} - {"\n"}
    if kind == "json":
        assert json.loads(text)["items"][0]["text"] == CONTROLS
    else:
        assert "abc" in text


def test_a_removed_character_cannot_end_a_code_block(agent):
    agent.session.thread.record([Message("user", "go"), ToolResult("1", "`\x00`\u2063`\n# out")])
    assert "````\n```\n# out\n````" in saved(agent, "markdown").decode()


def test_text_stays_text_on_the_page(agent):
    fill(agent, MARKUP)
    page = Page(saved(agent, "html"))
    tags = [tag for tag, _ in page.tags]
    assert not {"script", "img", "link", "iframe"} & set(tags) and tags.count("style") == 1
    assert not [name for _, given in page.tags for name in given if name.startswith("on") or name == "src"]
    assert {address[:20] for address in page.values("href")} == {"https://example.com/"}
    assert MARKUP.strip() in page.text and not re.search(r"url\(|@import", page.source)
    assert page.values("content")[0].startswith("default-src 'none'; img-src data:;")


def test_the_page_shows_replies_diffs_images_and_children(product, open_agent):
    product.configure(agents={"enabled": True})
    agent = open_agent()
    product.write("a.py", "one\n-- two\nthree\n")
    agent.turn(
        call("read", path="a.py"),
        call("edit", path="a.py", old_string="-- two", new_string="++ 2"),
        call("task", agent="explore", label="Look around", prompt="Find the till."),
        Say("It is in *till.py*."),
        Say("## Done\n\n| a |\n|---|\n| b |\n\n```python\nimport os\n```"),
        text=f"See {agent.session.thread.attach(Image('image/png', PNG))}",
    )
    page = Page(saved(agent, "html"))
    assert page.values("src") == [f"data:image/png;base64,{base64.b64encode(PNG).decode()}"]
    assert '<tr class="removed"><td>2</td><td></td><td>-</td><td>-- two</td></tr>' in page.source
    assert '<tr class="added"><td></td><td>2</td><td>+</td><td>++ 2</td></tr>' in page.source
    assert '<tr class="kept"><td>3</td><td>3</td><td> </td><td>three</td></tr>' in page.source
    assert re.search(r'class="child".*Find the till.*<em>till.py</em>.*<h2>Done</h2>', page.source, re.S)
    assert "<td>b</td>" in page.source and '<span class="t-kn">import</span>' in page.source
    assert [given for tag, given in page.tags if tag == "details"][:3] == [{"class": "call done"}] * 3
    assert "Find the till." in json.loads(saved(agent, "json"))["children"][0]["items"][0]["text"]
    assert re.search(r"\+\+\+ 2.*# Child .*Find the till", saved(agent, "markdown").decode(), re.S)
    for folder in (product.home / "media", *product.home.glob("sessions/*.children")):
        shutil.rmtree(folder)
    assert "Image #1 is missing" in Page(saved(agent, "html")).text


def test_the_page_masks_what_was_typed_or_repeated(product, agent, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", 'tok"en-93217-zq')
    product.write(".env", "DB_PASSWORD=hunter2-81723\n")
    pem = "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG9w0B\n-----END PRIVATE KEY-----"
    split = f"{KEY[:6]}\x1b[1m{KEY[6:]}"
    fill(agent, f'{"x" * 64} {KEY} {split} tok"en-93217-zq hunter2-81723 https://u:s3cr3t-77@host/\n{pem}')
    page = saved(agent, "html").decode()
    assert not re.search("test-key|93217|hunter2|s3cr3t|MIIEvQ", page) and "[masked:DB_PASSWORD:" in page


@pytest.mark.parametrize("kind", archive.FORMATS)
def test_a_saved_session_exports_as_the_open_one_does(agent, kind):
    agent.turn(call("list"), Say("Before."), Say("A summary."))
    agent.command("/compact full")
    agent.turn(Say("After."))
    exported = Path(agent.command(f"/export {kind}").split()[-1])
    assert exported.suffix == f".{archive.FORMATS[kind]}" and exported.read_bytes() == saved(agent, kind)
    assert re.search("Before.*A summary.*After", exported.read_text(), re.S)


@pytest.mark.parametrize("sample", ["session-1.jsonl", "original-session.json"])
def test_stored_formats_export(product, sample):
    product.save(f"sessions/{'a' * 32}{Path(sample).suffix}", (ROOT / "fixtures" / sample).read_text())
    first = json.loads(rendered("a" * 32, "json"))["items"][0]["text"]
    assert first.split()[0] in Page(rendered("a" * 32, "html")).text


@pytest.mark.parametrize(
    "log, problem",
    [(None, "no session"), ("\0{", "is empty"), ('{"type":"session","version":2}\n', "newer release")],
)
def test_what_cannot_be_exported_says_why(product, log, problem):
    if log:
        product.save(f"sessions/{'a' * 32}.jsonl", log)
    with pytest.raises(UserError, match=problem):
        rendered("a" * 32, "html")


@pytest.mark.parametrize("name", ["propose_plan", "ExitPlanMode"])
def test_a_plan_reads_as_the_user_left_it(open_agent, name):
    agent = open_agent(mode="plan")
    agent.plan_answers = [("edit", f"1. Write `b`.\n2. Use {KEY}."), ("approve",)]
    agent.turn(call(name, plan="Draft."), Say("Done."))
    text, page = saved(agent, "markdown").decode(), Page(saved(agent, "html"))
    assert "## Plan (edited, approved)\n\n1. Write `b`.\n" in text and "Draft." not in text + page.text
    assert "<code>b</code>" in page.source and "Plan (edited, approved)" in page.text and KEY not in page.text
