import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from display.input import decoder
from display.input.decoder import Decoder
from display.input.events import Key, Paste, Report, Wheel

KEYS = {
    "up": ["\x1b[A", "\x1bOA", "\x1b[1;129A", "\x1b[57419u"],
    "ctrl+c": ["\x03", "\x1b[99;5u", "\x1b[27;5;99~", "\x1b[99;69u"],
    "backspace": ["\x7f", "\x08", "\x1b[127u"],
    "enter": ["\r", "\x1bOM", "\x1b[57414u", "\x1b[109;5u"],
    "shift+enter": ["\x1b[13;2u", "\x1b[27;2;13~"],
    "alt+enter": ["\x1b\r"],
    "ctrl+j": ["\n"],
    "escape": ["\x1b", "\x1b[27u"],
    "home": ["\x1b[H", "\x1bOH", "\x1b[1~", "\x1b[7~"],
    "end": ["\x1b[F", "\x1b[4~", "\x1b[8~"],
    "ctrl+left": ["\x1b[1;5D", "\x1bOd", "\x1bO5D"],
    "alt+left": ["\x1b[1;3D", "\x1b\x1b[D"],
    "shift+up": ["\x1b[a"],
    "shift+delete": ["\x1b[3;2~", "\x1b[3$"],
    "ctrl+pageup": ["\x1b[5;5~", "\x1b[5^"],
    "shift+tab": ["\x1b[Z", "\x1b\t", "\x1b[9;2u"],
    "f1": ["\x1bOP", "\x1b[[A", "\x1b[11~"],
    "f8": ["\x1b[19~"],
    "alt+b": ["\x1bb", "\x1b[98;3u"],
    "alt+[": ["\x1b["],
    "alt+backspace": ["\x1b\x7f"],
    "ctrl+_": ["\x1f"],
    "A": ["A", "\x1b[27;2;65~", "\x1b[97;2u"],
}


def decode(*chunks):
    one = Decoder()
    events = [
        event for chunk in chunks for event in one.feed(chunk.encode() if isinstance(chunk, str) else chunk)
    ]
    return events + one.flush()


@pytest.mark.parametrize(("name", "sent"), [(name, sent) for name, ways in KEYS.items() for sent in ways])
def test_i4_i6_every_way_to_send_a_key(name, sent):
    assert decode(sent) == decode(*sent) == [Key(name)]


def test_the_wheel_in_each_encoding():
    assert decode("\x1b[<64;3;4M\x1b[<69;3;4M\x1b[97;1;1M", b"\x1b[M`\xff\xff") == [
        *map(Wheel, (-1, 1, 1, -1))
    ]


@pytest.mark.parametrize(
    "stray",
    [
        "\x1b[?62;4c",
        "\x1b[<35;9;4M",
        "\x1b[<0;1;1m",
        "\x1b[I",
        "\x1bP>|tmux\x1b\\",
        "\x1b[97;1:3u",
        "\x1b[201~",
    ],
)
def test_i7_a_stray_report_is_no_key_even_with_a_pause_inside(stray):
    one = Decoder()
    assert one.feed(b"a" + stray.encode()[:3]) + one.flush() + one.feed(stray.encode()[3:] + b"b") == [
        *map(Key, "ab")
    ]


def test_answers():
    sent = "\x1b]11;rgb:0/0/0\x07\x1b]11;rgb:ffff/ffff/dddd\x1b\\\x1b[?2026;2$y\x1b[?0u\x1b[3;9R"
    answers = [
        ("background", "dark"),
        ("background", "light"),
        ("synchronized", "yes"),
        ("keyboard",),
        ("cursor", "9"),
    ]
    assert decode(sent) == [Report(*answer) for answer in answers]


def test_i8_a_pause_inside_a_character_loses_nothing():
    one = Decoder()
    assert one.feed(b"\xe4\xb8") + one.flush() + one.feed(b"\xad") == [Key("中")]
    assert Decoder("koi8-r").feed("да".encode("koi8-r")) == [Key("д"), Key("а")]


def test_an_answer_inside_a_character_loses_nothing():
    assert decode(b"\xe4\xb8\x1b[3;9R\xad") == [Report("cursor", "9"), Key("中")]


def test_i2_a_paste_is_one_event_however_large_or_split(monkeypatch):
    body = "a\r\x1b[A中\x1b[20" * 100_000
    wire = f"\x1b[200~{body}\x1b[201~\r".encode()
    for step in (4093, 65_536):
        assert decode(*(wire[at : at + step] for at in range(0, len(wire), step))) == [
            Paste(body),
            Key("enter"),
        ]
    monkeypatch.setattr(decoder, "MAX_PASTE_BYTES", 1000)
    assert decode(wire) == [Paste("", refused=True), Key("enter")]


PIECES = [
    b"\x1b",
    b"\x1b[",
    b"\x1bO",
    b"\x1b]1",
    b"\x1bP1",
    b"\x1b[200~",
    b"\x1b[201~",
    b"\x1b[M",
    b"\x1b\\",
    b"<",
]
PIECES += [
    b";",
    b"27",
    b"5",
    b"9" * 130,
    b"~",
    b"u",
    b"$",
    b"A",
    b"[",
    b"\x07",
    b"\xe4",
    b"\xb8\xad",
    b"1;rgb:",
]


@settings(max_examples=1500)
@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=3), max_size=14).map(b"".join), st.data())
def test_any_bytes_split_anywhere_decode_alike(wire, data):
    cut = data.draw(st.integers(0, len(wire)))
    whole = decode(wire)
    assert decode(wire[:cut], wire[cut:]) == whole
    assert decode(*(wire[at : at + 1] for at in range(len(wire)))) == whole
