"""A terminal taken over: events in, frames out, and everything put back on the way out."""

from __future__ import annotations

import os
import select
import signal
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from display.input.bursts import Bursts
from display.input.decoder import Decoder
from display.input.events import Event, Report, Signal
from display.paint import text, theme
from display.paint.glyphs import Charset
from display.paint.style import Palette
from display.screen import modes, pacing
from display.screen.capabilities import Capabilities
from display.screen.job import Job
from display.screen.painter import Frame, Painter
from display.screen.tty import Tty

FRAME_SECONDS = 1 / 20  # Text that streams reads no better at 30, and costs half as much again.
_BACKGROUND_POLL_SECONDS = 0.2  # `fg` sends no signal to a job that is already running.
_UNTIL_WOKEN_SECONDS = 60.0
_PARTING_SECONDS = 1.0  # How long leaving waits for answers, and then for our bytes to be taken.
_HASTY_PARTING_SECONDS = 0.1  # For one that has never answered.
_ABANDONED_DRAIN_SECONDS = 0.2
_STALLED_PASTE_SECONDS = 0.5
_STALLED_ANSWER_SECONDS = 1.0
_UNPACED_BYTES = 32
_PARTINGS = ("terminate", "hangup", "abandoned", "claimed")


class Screen:
    """The terminal, used in a `with` on the main thread. Other threads may call only `wake` and `claim`."""

    def __init__(
        self, descriptor: int, capabilities: Capabilities, title: str = "", job: Job | None = None
    ) -> None:
        self.escape_seconds = 0.1
        self.guess_paste = False
        self._bursts = Bursts()
        self._job = job or Job()
        self._title = text.flat(title)
        self._theme: tuple[str, Mapping[str, str]] = ("default", {})
        self._mouse: bool | None = None
        self._events: list[Event] = []
        self._signals: deque[str] = deque()
        self._read_at = self.drawn_at = 0.0
        self._woken, self._waker = os.pipe()
        os.set_blocking(self._waker, False)
        self.adopt(descriptor, capabilities)

    def adopt(self, descriptor: int, capabilities: Capabilities) -> None:
        """After `drop`: goes on with another terminal, of which nothing is known yet."""
        self.capabilities = capabilities
        self._lay_out_for(wide=capabilities.ambiguous_width == 2)
        self._answers_until_width = 0  # Cursor reports, up to the one that measures the sample.
        self.tty = Tty(descriptor)
        self.size = self.tty.size()
        self.active = False  # False while another program has the terminal, or there is none.
        self.reports: dict[str, str] = {}
        self._modes = modes.Modes()
        self._painter = Painter(self._palette(), self.charset, not capabilities.hardware)
        self._painter.synchronized = bool(capabilities.synchronized)
        self._decoder = Decoder("utf-8" if capabilities.encoding == "ascii" else capabilities.encoding)
        self._pacer = pacing.Pacer()
        self._frame = Frame(())
        self.wake()

    def _lay_out_for(self, wide: bool) -> None:
        can = self.capabilities
        self.charset = Charset(can.encoding, can.glyphs, wide)
        text.medium = text.Medium(wide, self.charset.narrowed, "strike" in can.attributes)

    def drop(self) -> int:
        """Lets go at once, since the link may be dead: the job's stand-in puts the terminal back.

        Returns how many answers the terminal has still to send.
        """
        self.active = False
        self.tty.close()
        self._modes.forget()
        self._events.clear()
        self._decoder = Decoder("utf-8")
        self._forget_signals(but=("terminate", "claimed"))
        return self._pacer.answers_due

    def claim(self) -> None:
        """Another terminal is waiting, so whatever has been lent this one must stop."""
        self._signals.append("claimed")
        self.wake()

    def _forget_signals(self, but: tuple[str, ...]) -> None:
        for _ in range(len(self._signals)):  # In place, since a handler or a thread may be adding one.
            if (kind := self._signals.popleft()) in but:
                self._signals.append(kind)

    def __enter__(self) -> Screen:
        for number, kind in self._job.signals.items():
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, lambda *_, kind=kind: self._signals.append(kind))
        signal.set_wakeup_fd(self._waker, warn_on_full_buffer=False)
        self._take_over()
        return self

    def rely_on(self, job: Job) -> None:
        """From now on another process stands in for this one."""
        for number in self._job.signals.keys() - job.signals.keys():
            signal.signal(number, signal.SIG_DFL)
        self._job = job
        if self.active:
            self._tell_job()

    def _tell_job(self) -> None:
        """Tells it how to put the terminal back, after each change of a mode."""
        self._job.changed(self._modes.undo(), self.tty.cooked)

    def close_descriptors(self) -> None:
        """Closes what the stand-in's copy of this object holds, after a fork."""
        signal.set_wakeup_fd(-1)
        self.tty.close()
        os.close(self._woken)
        os.close(self._waker)

    def __exit__(self, *_: object) -> None:
        self.hand_back()
        text.medium = text.medium._replace(strikes=False)  # What is printed from now on has no styles.

    def wake(self) -> None:
        with suppress(BlockingIOError):
            os.write(self._waker, b"\0")

    def _send(self, sequence: str) -> None:
        self.tty.write(sequence.encode(self.capabilities.encoding, "replace"))

    def _take_over(self) -> None:
        if self.tty.closed or not self._job.in_foreground(self.tty):
            return
        can = self.capabilities
        early = self.tty.raw(flow_control=can.hardware)
        self.active, self.size = True, self.tty.size()
        if can.queries:  # Before anything else, so that its answer gives the bare round trip.
            self._query(b"")
        opening = self._modes.opening(can, self.size[1], self.charset.spell(self._title))
        self._tell_job()
        self._send(opening)
        if can.queries and can.xterm and can.glyphs == "unicode" and can.ambiguous_width is None:
            self._query(modes.WIDTH_SAMPLE.encode(can.encoding, "replace"))
            self._answers_until_width = self._pacer.unanswered
            self._send(modes.ERASE_SAMPLE)
        self.set_mouse(self._mouse)
        self.repair()
        self._events.append(Signal("returned"))
        self._decode(early)

    def hand_back(self) -> None:
        if not self.active:
            return
        self.active = False
        self._await_answers(_PARTING_SECONDS if self._pacer.answering else _HASTY_PARTING_SECONDS)
        _, lines = self.size
        self._send(self._modes.undo(lines))
        self._modes.forget()
        self.tty.drain(_PARTING_SECONDS)
        self.tty.restore()
        self._job.changed("", None)
        self._pacer.forget()

    def _abandon(self) -> None:
        """The stand-in was killed. The shell has the terminal again, and may have set modes of its own."""
        if self._modes:
            self._send(self._modes.undo())
            self.tty.drain(_ABANDONED_DRAIN_SECONDS)
        if self.tty.is_raw:
            self.tty.restore()
        kind = "hangup" if self.tty.gone else "terminate"
        self.drop()
        self._events.append(Signal(kind))

    def _await_answers(self, seconds: float) -> None:
        """Waits for the terminal's answers. One that came after we left would be typed into the shell."""
        deadline = time.monotonic() + seconds
        while self._pacer.unanswered and not self.tty.gone and (left := deadline - time.monotonic()) > 0:
            self._exchange(left)

    @contextmanager
    def released(self) -> Iterator[None]:
        """Lends the terminal, as it was found, to another program."""
        self.hand_back()
        handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)  # Ctrl+Z must stop us with that program.
        try:
            yield
        finally:
            signal.signal(signal.SIGTSTP, handler)
            self._forget_signals(but=_PARTINGS)
            if not self.ending:
                self._take_over()

    @property
    def ending(self) -> bool:
        """Whether we must leave the terminal, for code that blocks while it is lent."""
        self._signals += self._job.relayed()
        return any(kind in _PARTINGS for kind in tuple(self._signals))

    @property
    def interrupted(self) -> bool:
        return self.ending or "interrupt" in tuple(self._signals)

    def suspend(self) -> None:
        with self.released():
            self._job.stop()

    def await_enter(self) -> None:
        """Waits for Enter, while the terminal is lent to nobody else."""
        tty = [self.tty.descriptor]
        while not self.interrupted:
            if "stop" in tuple(self._signals):
                self._signals.remove("stop")
                self._job.stop()
            elif not self._job.in_foreground(self.tty):
                time.sleep(_BACKGROUND_POLL_SECONDS)
            else:
                typed, _, _ = select.select(tty, [], [], _BACKGROUND_POLL_SECONDS)
                if typed and self._job.in_foreground(self.tty):
                    self.tty.read()
                    return

    def repair(self) -> None:
        """The next frame is painted from nothing."""
        self.size = self.tty.size()
        self._painter.reset(*self.size)
        self._events.append(Signal("redraw"))

    def set_mouse(self, wanted: bool | None) -> None:
        """Turns mouse reports on or off. None leaves the mouse as the terminal has it."""
        self._mouse = wanted
        self._switch(modes.MOUSE, bool(wanted))
        # Alternate scroll turns the wheel into arrows. Most terminals that will not say have it on.
        reported = self.reports.get("alternate scroll")
        self._switch(modes.NO_ALTERNATE_SCROLL, reported == "yes" if reported else wanted is False)

    def _switch(self, mode: modes.Mode, wanted: bool) -> None:
        if self.active and self.capabilities.xterm and (sequence := self._modes.switch(mode, wanted)):
            self._send(sequence)
            self._tell_job()

    def set_title(self, title: str) -> None:
        """Names the window, now or when we next have a terminal. Only a change is sent."""
        earlier, self._title = self._title, text.flat(title)
        if self._title != earlier and self.active and self.capabilities.takes_title:
            self._send(modes.titled(self.charset.spell(self._title)))

    def set_theme(self, base: str, looks: Mapping[str, str]) -> None:
        self._theme = (base, looks)
        self._painter.restyle(self._palette())

    def _palette(self) -> Palette:
        (base, looks), can = self._theme, self.capabilities
        if base == "default":
            base = can.background or self.reports.get("background", base)
        return Palette({**theme.looks(base, can.colours), **looks}, can.colours, can.attributes, can.links)

    @property
    def behind(self) -> bool:
        return self._painter.behind

    def frame_delay(self) -> float:
        """Seconds until a frame that no key asked for may be drawn. An event may end the wait early."""
        now = time.monotonic()
        if not self.active or self.tty.pending:
            return _UNTIL_WOKEN_SECONDS
        if self._pacer.room(now) == 0:
            return self._pacer.deadline() - now
        return 0 if self.behind else max(0, self.drawn_at + FRAME_SECONDS - now)

    def draw(self, frame: Frame) -> None:
        self.active = self.active and not self._job.displaced(self.tty)
        if not self.active:
            return
        now, last = time.monotonic(), self._frame
        lagging = self.behind and (frame.live_from, len(frame.rows)) == (last.live_from, len(last.rows))
        if lagging:  # Finishing one picture reads better than starting many.
            frame = frame._replace(rows=last.rows[: frame.live_from] + frame.rows[frame.live_from :])
        self._frame, self.drawn_at = frame, now
        data = self._painter.paint(frame, 0 if self.tty.pending else self._pacer.room(now))
        if len(data) > _UNPACED_BYTES and self.capabilities.queries and self._pacer.wants_query():
            self._query(data)
        else:
            self.tty.write(data)
        if lagging and not self.behind:
            self._events.append(Signal("redraw"))  # The newest picture is still owed.

    def _query(self, data: bytes) -> None:
        self._pacer.sent(len(data) + len(pacing.QUERY), time.monotonic())
        self.tty.write(data + pacing.QUERY)

    def probe(self, seconds: float) -> dict[str, str]:
        """Waits for the answers to the opening queries, which come before that to a last cursor query."""
        if self.active and self.capabilities.queries:
            self._query(b"")
            self._await_answers(seconds)
        return self.reports

    def wait(self, seconds: float | None) -> list[Event]:
        """Returns at the first event, `wake` or answer, or after `seconds`."""
        limits = [seconds] if seconds is not None else []
        if self._events or self._signals:
            limits.append(0)
        if self._decoder.ambiguous:
            limits.append(self._read_at + self.escape_seconds - time.monotonic())
        if not (self.active or self.tty.closed):
            limits.append(_BACKGROUND_POLL_SECONDS)
        self._exchange(max(0, min(limits)) if limits else None, self.active)
        if time.monotonic() >= self._read_at + self.escape_seconds:
            self._events += self._decoder.flush()
        parting = any(kind in _PARTINGS for kind in tuple(self._signals))
        while self._signals:
            self._on_signal(self._signals.popleft())
        if self.tty.gone and not self.tty.closed:
            self._events.append(Signal("hangup"))
        elif not (self.active or parting):
            self._take_over()
        events, self._events = self._events, []
        return events

    def _exchange(self, seconds: float | None, reading: bool = True) -> None:
        tty, relays = [self.tty.descriptor] if reading else [], self._job.descriptors()
        readable, writable, _ = select.select(
            [self._woken, *relays, *tty], tty if self.tty.pending else [], [], seconds
        )
        if self._woken in readable:
            os.read(self._woken, 4096)
        if any(relay in readable for relay in relays):
            self._signals += self._job.relayed()
        if (writable or self.tty.descriptor in readable) and self._job.displaced(self.tty):
            self.active = False
            self._pacer.forget()
            return
        if writable:
            self.tty.write()
        if self.tty.descriptor in readable:
            self._decode(self.tty.read())

    def _on_signal(self, kind: str) -> None:
        if kind == "stop":
            self.suspend()
        elif kind == "abandoned":
            self._abandon()
        elif kind == "continue":  # After SIGSTOP the shell has had the terminal, and changed its modes.
            if self.active and self._job.in_foreground(self.tty):
                self.tty.raw(self.capabilities.hardware)
                self.repair()
            else:
                self.active = False
        elif kind == "resize":
            if self.active:
                self.repair()
        else:
            self._events.append(Signal(kind))

    def _decode(self, data: bytes) -> None:
        quiet, self._read_at = time.monotonic() - self._read_at, time.monotonic()
        # Ctrl+C is the way out of a paste that never ends.
        if data == b"\x03" and quiet > _STALLED_PASTE_SECONDS:
            self._events += self._decoder.end_paste()
        if quiet > _STALLED_ANSWER_SECONDS:
            self._decoder.abandon_answer()
        events = self._decoder.feed(data)
        for report in (event for event in events if isinstance(event, Report)):
            self._on_report(report)
        events = [event for event in events if not isinstance(event, Report)]
        self._events += self._bursts.gather(events, self.guess_paste, quiet)

    def _on_report(self, report: Report) -> None:
        if report.topic == "alternate scroll" and report.topic in self.reports:
            return  # Only the first answer is about the terminal's own setting.
        self.reports[report.topic] = report.value
        if report.topic == "cursor":
            self._pacer.answered(time.monotonic())
            self._answers_until_width -= 1
            if self._answers_until_width == 0:
                self._measured(int(report.value) - 1)
        elif report.topic == "alt sends escape" and report.value == "yes" and self._modes:
            self._modes.keep(modes.ALT_SENDS_ESCAPE)
            self._tell_job()
        elif report.topic == "synchronized" and self.capabilities.synchronized is None:
            self._painter.synchronized = report.value == "yes"
        elif report.topic == "keyboard":
            self._switch(modes.KEYBOARD, True)  # So that Shift+Enter and Escape come unambiguous.
        elif report.topic == "alternate scroll":
            self.set_mouse(self._mouse)
        elif report.topic == "background":
            self.set_theme(*self._theme)
            self._events.append(Signal("redraw"))

    def _measured(self, cells: int) -> None:
        """Takes the width of the sample. Any but 1 or 2 is no answer to our question."""
        if cells not in (1, 2):
            return
        self.reports["ambiguous width"] = str(cells)
        if (cells == 2) != text.medium.wide:
            self._lay_out_for(wide=cells == 2)
            self._painter.recode(self.charset)
            self.repair()
