"""Pastes that the terminal does not mark."""

import pytest

from display.composer.draft import MAX_UNFOLDED_CHARACTERS
from display.composer.field import Field
from display.input.bursts import Burst, Bursts
from display.input.decoder import Decoder
from display.input.events import Key


def events_of(text, guessing, step=4095):
    decoder, bursts, wire = Decoder(), Bursts(), text.encode()
    reads = (decoder.feed(wire[at : at + step]) for at in range(0, len(wire), step))
    return [event for read in reads for event in bursts.gather(read, guessing, 0)]


@pytest.mark.parametrize("guessing", [False, True])
@pytest.mark.parametrize("piece", ["\ta line of words\n", "x", "中文", "\x1b[31mred\x1b[0m "])
def test_it_is_an_edit_for_each_read_and_one_undo_step(piece, guessing):
    text, field = piece * 30_000, Field(multiline=True)
    field.draft.paste("see ")
    events = events_of(text, guessing)
    assert len(events) <= len(text.encode()) // 4095 + 1
    for event in events:
        field.handle(event)
        assert len(field.draft.text) <= MAX_UNFOLDED_CHARACTERS
    field.handle(Key("!"))
    assert field.draft.whole == "see " + text.replace("\x1b[31m", "").replace("\x1b[0m", "") + "!"
    assert len(field.draft.text) == len("see ") + 2
    field.draft.undo()
    assert field.draft.whole == "see "


def test_one_that_trickles_in_is_folded_too():
    field = Field(multiline=True)
    for letter in "ab c\n" * 10_000:
        field.draft.type(letter)
    assert len(field.draft.text) <= MAX_UNFOLDED_CHARACTERS and field.draft.whole == "ab c\n" * 10_000


def test_enter_stays_a_key_unless_pastes_are_guessed():
    assert events_of("x" * 300 + "\r", False) == [Burst("x" * 300), Key("enter")]
    field = Field(multiline=True)
    for event in events_of("ab\r\n" * 1000, True, step=333):
        field.handle(event)
    assert (
        field.draft.whole == "ab\n" * 1000 and field.draft.label(field.draft.text) == "[Pasted 1,000 lines]"
    )


def test_keys_after_a_pause_are_keys_again():
    bursts = Bursts()
    bursts.gather([Key("x")] * 300, False, 1)
    assert bursts.gather([Key("tab")], False, 1) == [Key("tab")]
