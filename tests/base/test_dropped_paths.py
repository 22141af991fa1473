import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crystalcode.base.dropped_paths import split


@pytest.mark.parametrize(
    ("dropped", "words"),
    [
        (r"/a/my\ shot\ \(1\).png ", ["/a/my shot (1).png"]),
        (r"'/a/bob'\''s shot.png' ", ["/a/bob's shot.png"]),
        (r'"/a/my \"\$5\" shot.png"', ['/a/my "$5" shot.png']),
        ("/a/bob's.png ann's.png", ["/a/bob's.png", "ann's.png"]),
        ("/a/1.00\u202fPM.png", ["/a/1.00\u202fPM.png"]),
        ("file:///a/my%20%E4%B8%AD.png\n", ["/a/my 中.png"]),
        ("'file://localhost/a/b c.png'", ["/a/b c.png"]),
        ("file://elsewhere/a file:///a%00", ["file://elsewhere/a", "file:///a%00"]),
        (r"C:\work\.cache \\host\share a\b", [r"C:\work\.cache", r"\\host\share", r"a\b"]),
        (r'"\\host\my share\"', ["\\\\host\\my share\\"]),
        (r"add /a/b\ c read", ["add", "/a/b c", "read"]),
        ('"/a/b c', ["/a/b c"]),
    ],
)
def test_each_way_to_quote(dropped, words):
    assert split(dropped) == words


@given(st.text("a中 '\"\\$(&%", max_size=8).map("/x/{}".format))
def test_any_name(path):
    escaped = "".join(c if c.isalnum() or c == "/" else f"\\{c}" for c in path)
    doubled = '"' + "".join(f"\\{c}" if c in '"\\$' else c for c in path) + '"'
    assert split(f"{escaped} ") == split(f"{shlex.quote(path)} ") == split(f"{doubled} ") == [path]
