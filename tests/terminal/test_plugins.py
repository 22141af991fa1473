"""Plugins under the interactive front ends."""

import re

from tests.engine.extensions.plugins.test_hooks import SESSIONS
from tests.engine.extensions.plugins.test_plugins import (
    add_noisy_plugins,
    add_plugin,
    install_example,
    logged,
)
from tests.support.dialects import Say
from tests.support.pty import LineTerminal
from tests.support.screen import draft_is, idle, open_screen, say


def test_noise_stays_off_the_screen_and_the_editor_still_gets_the_terminal(product, server):
    names = add_noisy_plugins(product)
    add_plugin(
        product, SESSIONS, "commands=[Command('hang', '', lambda c: c.write('Hanging') or time.sleep(60))]"
    )
    editor = product.write("editor", '#!/bin/sh\necho Editing; read more; echo "$more" > "$1"\n')
    editor.chmod(0o755)
    server.script.append(Say("Done."))
    with open_screen(product, env={"EDITOR": str(editor)}, size=(100, 60)) as terminal:
        say(terminal, "go", "Done.")
        idle(terminal)
        assert (
            set(re.findall(r"Plugin '(\w+)'", terminal.text)) == names
            and b"\x1b[2Jnoise" not in terminal.output
        )
        say(terminal, "/hang", "Hanging")
        terminal.type("ctrl+c")
        idle(terminal)
        say(terminal, "/edit", "Editing")
        terminal.type("typed there", "enter")
        draft_is(terminal, "typed there")
        terminal.type("ctrl+u", "/quit", "enter")
        assert terminal.wait_for_exit() == 0 and terminal.restored
    assert [line.split()[0] for line in logged(product)] == ["start", "end"]


def test_a_package_s_status_field_and_command(product):
    install_example(product)
    push = "threading.Thread(target=self.status.set, args=['mood', 'Serene']).start()"
    gives = f"status_fields=[StatusField('mood')], commands=[Command('push', '', lambda _: {push})]"
    add_plugin(product, "def attach_status(self, status): self.status = status", gives)
    with open_screen(product, size=(100, 40)) as terminal:

        def bar():
            return terminal.rows[-2]

        say(terminal, "/statusline", "The git branch")
        assert "topic-7" not in terminal.text
        say(terminal, "/statusline branch mood", "Status line:")
        terminal.type("/push", "enter")
        terminal.wait_until(lambda: "topic-7" in bar() and "Serene" in bar())
        say(terminal, "/branch", "On topic-7.")
        say(terminal, "/plugins disable branch", "Disabled")
        terminal.wait_until(lambda: "topic-7" not in bar())
        say(terminal, "/statusline", "branch (unavailable)")
        say(terminal, "/statusline branch", "There is no field branch")
    assert product.load("config.json")["statusLine"] == ["branch", "mood"]


def test_plain_mode(product, server):
    add_noisy_plugins(product)
    add_plugin(product, gives="commands=[Command('hi', '', lambda call: call.write('Hello.'))]")
    server.script.append(Say("Done."))
    with LineTerminal(product, "--plain") as terminal:
        terminal.expect("Work> ", "go\r")
        terminal.expect("[Assistant] Done.")
        terminal.expect("Work> ", "/hi\r")
        terminal.expect("Hello.")
        terminal.expect("Work> ", "\x04")
        assert terminal.process.wait(5) == 0 and "\x1b" not in terminal.text


def test_nothing_runs_while_trust_is_asked(product):
    product.save("trusted.json", {"directories": []})
    add_plugin(product, top="log('ran')", project=True)
    with open_screen(product, ready="") as terminal:
        terminal.wait_until(lambda: "trust" in terminal.text.lower())
        terminal.type("ctrl+c")
        terminal.wait_for_exit()
    assert not logged(product)


def test_a_command_typed_after_the_last_reply_waits_for_the_turn_to_end(product, server):
    add_plugin(product, "def on_turn_finished(self, turn): time.sleep(1.5)")
    server.script.append(Say("Done."))
    with open_screen(product) as terminal:
        say(terminal, "go", "IN 100")  # Counted once the reply is whole.
        terminal.watch(0.2)
        say(terminal, "/plan", "1 Queued")
        terminal.wait_for("Plan ›")
        assert "cannot run" not in terminal.text
