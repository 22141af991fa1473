"""The comparison with other agents, with shell scripts in their place."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from bench import peers
from bench.__main__ import main, show, steady
from bench.figures import Figure
from bench.peers import isolation, race, report
from bench.peers.programs import CODEX, OURS, PEERS, locate
from bench.peers.trials import Plan
from tests.support.product import is_running

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the comparison needs Linux")

BRIEF = Plan(1, 1, rounds=2, sections=1, prompt="go on", key_seconds=0.02, settle_seconds=0.1, idle_seconds=0)
BRIEF = BRIEF._replace(files=40, history_bytes=8000, thinking_seconds=0)


@pytest.fixture(autouse=True)
def no_real_peers(monkeypatch, tmp_path):
    for peer in PEERS.values():
        monkeypatch.setenv(peer.variable, str(tmp_path / "absent"))


def executable(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)
    path.chmod(0o755)
    return str(path)


def need_namespaces():
    try:
        isolation.launcher()
    except isolation.NotIsolated as reason:
        pytest.skip(str(reason))


def test_a_peer_gets_its_own_network_and_home_and_leaves_nothing_running(monkeypatch, tmp_path, capsys):
    need_namespaces()
    script = f"""#!/bin/sh
        setsid sleep 30 &
        echo $! "$HOME" "$(readlink /proc/self/ns/net)" "${{SECRET:-none}}" > '{tmp_path}/seen'
        printf '\\033[31mout of order'; exit 3
    """
    monkeypatch.setenv("CRYSTAL_BENCH_PI", executable(tmp_path / "pi", script))
    monkeypatch.setenv("SECRET", "kept")
    assert show(peers.measure(BRIEF))
    daemon, home, network, secret = (tmp_path / "seen").read_text().split()
    assert not is_running(daemon) and not Path(home).exists()
    assert network != os.readlink("/proc/self/ns/net") and secret == "none"
    out = capsys.readouterr().out
    assert "Skipped aider" in out and "Left out pi: it exited with 3" in out and " s:\nout of order" in out
    assert "| Failed at the scripted work | 1.00 programs | 0 MISSED |" in out


def test_without_a_namespace_only_ours_is_measured(monkeypatch, tmp_path):
    executable(tmp_path / "bin/unshare", "#!/bin/sh\necho not permitted >&2; exit 1")
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("CRYSTAL_BENCH_CODEX", executable(tmp_path / "codex", '#!/bin/sh\ntouch "$0.ran"'))
    found = list(peers.measure(BRIEF))
    *notes, table = (each for each in found if isinstance(each, str))
    assert "Skipped Codex: no network namespace can be made (not permitted)" in notes[-1]
    assert not (tmp_path / "codex.ran").exists()
    assert table.startswith("| Measure | Crystal Code ") and "n/a" not in table
    assert [each.limit for each in found if isinstance(each, Figure)] == [2, 3, 0, 10_000]


def test_the_race_itself_refuses_a_network_that_is_in_use(tmp_path, capfd):
    codex = executable(tmp_path / "codex", '#!/bin/sh\ntouch "$0.ran"')
    with pytest.raises(subprocess.CalledProcessError):
        race.run({CODEX: codex}, BRIEF, launcher=[])
    assert "No peer was started" in capfd.readouterr().err and not (tmp_path / "codex.ran").exists()


@pytest.mark.parametrize("modules", ["node_modules", "node_modules/@openai/codex/node_modules"])
def test_nodes_launcher_is_passed_over(monkeypatch, tmp_path, modules):
    launcher = executable(tmp_path / "node_modules/@openai/codex/bin/codex.js", "#!/usr/bin/env node")
    native = executable(tmp_path / modules / "@openai/codex-linux-x64/vendor/x86_64/bin/codex", "\x7fELF")
    (tmp_path / "codex").symlink_to(launcher)
    monkeypatch.delenv("CRYSTAL_BENCH_CODEX")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert locate(PEERS[CODEX]) == native


def test_everyone_goes_first_in_turn():
    order = [name for name, _ in race.turns(["a", "b", "c"], Plan(short_turns=3))]
    assert "".join(order[:9]) == "abcbcacab"


def test_ratios_are_ours_to_codex():
    medians = {OURS: dict.fromkeys(report.ROWS, 2), CODEX: dict.fromkeys(report.ROWS, 8), "pi": {"run": 1}}
    results = race.Results(dict.fromkeys(medians, "1.0"), medians, {})
    assert Figure("A one-reply run, against Codex", 0.25, "times", 0.8) in report.figures(results)
    assert "| A round with one shell call (ms) | 2.00 | 8.00 | n/a |" in report.table(results)


@pytest.mark.parametrize(
    ("values", "shown", "missed"), [([1], 1, False), ([9, 1, 2], 2, False), ([9, 1, 7], 7, True)]
)
def test_a_miss_counts_only_if_it_is_the_median_of_three(values, shown, missed):
    runs = iter(values)
    found = steady(lambda: [Figure("A time", next(runs), "ms", 5)])
    assert (found[0].value, show(found)) == (shown, missed)


def test_an_unknown_benchmark_lists_the_known(capsys):
    assert main(["pears"]) == 2
    assert "peers" in capsys.readouterr().err
