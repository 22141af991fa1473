"""`python -m bench.harbor.trial`: takes the local task through real Harbor. Exits 1 if a result is wrong."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from harbor.utils.trajectory_validator import TrajectoryValidator

from bench.harbor.bundle import ROOT
from tests.support.dialects import Say
from tests.support.server import ModelServer, refusal

_KEY = "trial-key-5d41402abc4b2a76"
_GREETER = """mkfifo /app/names /app/greetings
echo ready
while read -r name < /app/names; do echo "{greeting}, $name!" > /app/greetings; done
"""


def _calls(greeting: str) -> list[tuple[str, dict]]:
    return [
        ("write", {"path": "greeter.sh", "contents": _GREETER.format(greeting=greeting)}),
        ("bash_start", {"command": "bash greeter.sh"}),
        ("bash_status", {"until": "ready"}),
    ]


def _script(greeting: str, **last: object) -> dict:
    turns = [{"calls": [{"name": name, "arguments": arguments}]} for name, arguments in _calls(greeting)]
    usage = {"input": 100, "output": 10}
    return {"version": 2, "turns": [{**turn, "usage": usage} for turn in (*turns, {"text": "Done.", **last})]}


class Result(NamedTuple):
    reward: float | None
    status: str
    input_tokens: int | None
    error: str = ""


class Case(NamedTuple):
    name: str
    expected: Result
    model: dict | list  # A script, or the replies of a server on loopback that is given a key.
    python: bool = False
    arguments: tuple[str, ...] = ()


CASES = (
    Case("Solves it", Result(1, "completed", 400), _script("Hello")),
    Case("Solves it", Result(1, "completed", 400), _script("Hello"), python=True),
    Case("Gets it wrong", Result(0, "completed", 400), _script("Goodbye")),
    Case("Gets it wrong", Result(0, "completed", 400), _script("Goodbye"), python=True),
    Case(
        "Solves it, then reaches a limit",
        Result(1, "model_call_limit_reached", 300),
        _script("Hello"),
        arguments=("--ak", "flags=--model-calls 3"),
    ),
    Case(
        "Runs out of time",
        Result(0, "interrupted", 300, "AgentTimeoutError"),
        _script("Hello", delaySeconds=600),
        arguments=("--agent-timeout-multiplier", "0.1"),
    ),
    Case("Solves it with a key", Result(1, "completed", 200), [Say(calls=_calls("Hello")), Say("Done.")]),
    Case(
        "The key is refused",
        Result(0, "failed", None, "NonZeroAgentExitCodeError"),
        [refusal(f"{_KEY} is not known here.", 401)],
    ),
)


def _harbor(case: Case, folder: Path, server: ModelServer) -> None:
    variables = {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True", "PYTHONPATH": str(ROOT)}
    if isinstance(case.model, dict):
        (folder / "script.json").write_text(json.dumps(case.model))
        model = ["--ak", f"script={folder / 'script.json'}"]
    else:
        server.script[:] = case.model
        variables |= {"ANTHROPIC_API_KEY": _KEY, "ANTHROPIC_BASE_URL": server.url("anthropic")}
        model = ["-m", "anthropic/trial"]
    command = [
        Path(sys.executable).with_name("harbor"),
        "run",
        "-p",
        ROOT / "bench/harbor/task",
        "-o",
        "jobs",
    ]
    command += ["-a", "bench.harbor.agent:CrystalCode", *model, *case.arguments]
    command += ["-e", "bench.harbor.environment:ScratchRoot", "--ek", f"python={str(case.python).lower()}"]
    done = subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True)
    if not list(folder.glob("jobs/*/*/agent/trajectory.json")):
        errors = [path.read_text() for path in folder.glob("jobs/*/*/exception.txt")]
        sys.exit("\n".join(["The trial left no trajectory.", done.stdout, done.stderr, *errors]))


def _trial(case: Case, folder: Path) -> tuple[Result, list[str]]:
    """What Harbor made of it, and what else is wrong."""
    with ModelServer() as server:
        _harbor(case, folder, server)
    (path,) = folder.glob("jobs/*/*/result.json")
    saved, validator = json.loads(path.read_text()), TrajectoryValidator()
    validator.validate(path.with_name("agent") / "trajectory.json")
    has_python = "Python: none" not in (path.with_name("verifier") / "test-stdout.txt").read_text()
    files = [each for each in folder.rglob("*") if each.is_file()]
    problems = [f"{each.name} holds the key" for each in files if _KEY.encode() in each.read_bytes()]
    problems += [
        "the key did not arrive" for each in server.requests if each.headers.get("x-api-key") != _KEY
    ]
    problems += ["the root's Python is not as asked"] * (has_python != case.python)
    result = Result(
        (saved["verifier_result"] or {}).get("rewards", {}).get("reward"),
        saved["agent_result"]["metadata"]["status"],
        saved["agent_result"]["n_input_tokens"],
        (saved["exception_info"] or {}).get("exception_type", ""),
    )
    return result, [*validator.errors, *problems, *[f"expected {case.expected}"] * (result != case.expected)]


def main() -> int:
    print("| The model | Python in the root | Reward | Status | Input tokens | Harbor's error | Check |")
    print("|---" * 7 + "|")
    has_failed = False
    for case in CASES:
        with tempfile.TemporaryDirectory(prefix="crystal-trial-") as folder:
            result, problems = _trial(case, Path(folder))
        has_failed |= bool(problems)
        cells = [case.name, "Yes" if case.python else "No", *result, "; ".join(problems) or "ok"]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
