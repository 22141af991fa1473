"""Many runs at once."""

import re
import shutil
import subprocess
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest

from crystalcode.engine.config.home import Home
from crystalcode.engine.undo import offline
from tests.support.dialects import Say, call
from tests.support.product import CRYSTAL, ROOT, Outcome

RUNS = 32


def name_in(request):
    return re.search(r"job-\d+", request.said[-1])[0]


def test_thirty_two_runs_on_one_new_home_lose_nothing(product, server):
    """Half share a workspace, and so its undo history. The others have one each, and run a command."""
    shutil.rmtree(product.home)
    names = [f"job-{number:02}" for number in range(RUNS)]
    sharing = names[::2]
    places = {name: product.workspace / ("shared" if name in sharing else name) for name in names}
    together = threading.Barrier(RUNS, timeout=50)

    def reply(request):
        name = name_in(request)
        if request.results:
            return Say(f"Finished {name}.")
        together.wait()  # All are open at once, and write at once.
        if name in sharing:
            return call("write", path=name, contents=f"{name}\n")
        return call("bash", command=f"echo {name} > {name}")

    server.otherwise = reply
    server.socket.listen(RUNS)
    flags = ["--format=json", "--approval=full", "--workspace-trust=off", "--model=m"]
    flags.append(f"--base-url={server.url('openai')}")
    with ExitStack() as stack:
        processes = {}
        for name, place in places.items():
            place.mkdir(exist_ok=True)
            processes[name] = stack.enter_context(product.start("run", *flags, "-w", place, name))
            stack.callback(processes[name].kill)
        streams = {name: process.communicate(timeout=60) for name, process in processes.items()}

    assert isinstance(product.load("config.json"), dict)
    assert len(list(product.home.glob("sessions/*.jsonl"))) == RUNS
    for name, (out, err) in streams.items():
        outcome = Outcome(processes[name].returncode, out.decode(), err.decode())
        assert (outcome.code, outcome.of("text")[-1]["text"]) == (0, f"Finished {name}."), outcome
        assert not re.search("Cannot|locked|not saved", outcome.out + outcome.err), outcome
        log = (product.home / f"sessions/{outcome.session}.jsonl").read_text()
        assert f"Finished {name}." in log and set(re.findall(r"job-\d+", log)) == {name}
        assert (places[name] / name).read_text() == f"{name}\n"
        report, whole = offline.undo(Home(str(product.home)), outcome.session)
        assert whole and not (places[name] / name).exists(), report


@pytest.mark.skipif(
    not (shutil.which("parallel") and shutil.which("git")), reason="needs GNU parallel and git"
)
def test_the_manual_s_recipe_leaves_a_branch_for_each_task(product, server):
    def shell(script):
        done = subprocess.run(
            ["sh", "-c", script], cwd=product.workspace, env=product.env, capture_output=True, text=True
        )
        return Outcome(done.returncode, done.stdout, done.stderr)

    def reply(request):
        if name_in(request) == "job-2":
            return Say("Cut short", finish="length")
        return Say("Done.") if request.results else call("write", path="task", contents=request.said[-1])

    server.otherwise = reply
    tasks = ["job-1: don't expand $HOME or `this`", "job-2 fails", '--job-3 "is quoted"; *']
    product.write("tasks.txt", "".join(f"{task}\n" for task in tasks))
    product.env["PATH"] = f"{Path(CRYSTAL).parent}:{product.env['PATH']}"
    (product.user / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.test\n")
    assert shell("git init -q && git commit -q --allow-empty -m Start").code == 0

    outcome = shell(re.search(r"```sh\n([^`]*parallel [^`]*)```", (ROOT / "docs/fleets.md").read_text())[1])
    rows = [row.split("\t") for row in (product.workspace / "../fleet/jobs.tsv").read_text().splitlines()]
    assert {row[0]: row[6] for row in rows[1:]} == {"1": "0", "2": "3", "3": "0"}, outcome
    assert [shell(f"git show fleet/{n}:task").out for n in (1, 2, 3)] == [tasks[0], "", tasks[2]]
    assert shell("git status --short").out == "?? tasks.txt\n"
