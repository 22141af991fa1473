"""The adapter: `harbor run -a bench.harbor.agent:CrystalCode -m provider/model`."""

import asyncio
import json
import shlex
import tempfile
from pathlib import Path

from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed.base import BaseInstalledAgent, with_prompt_template
from harbor.agents.options import InstalledAgentOptions
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext
from pydantic import Field

from bench.harbor import bundle, shell_line

_FOLDER = "/installed-agent"
_HOME = f"{_FOLDER}/home"  # Not among the logs, since it holds the key.
_CRYSTAL = f"{_FOLDER}/python/bin/python -I -m crystalcode"  # -I keeps the task's PYTHONPATH from it.
_KEYLESS = ("ollama", "llamacpp")
_ADDRESSES = ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "OLLAMA_HOST", "LLAMACPP_HOST")
_STOP_SECONDS = 10


class Options(InstalledAgentOptions):
    flags: str = Field(default="", description="More flags for `crystal run`, such as '--max-cost 2'.")
    script: str | None = Field(default=None, description="A model script to play in place of a model.")


class CrystalCode(BaseInstalledAgent):
    capabilities = AgentCapabilities(atif=True, reasoning_effort=True)
    options_model = Options
    options: Options

    def __init__(self, *arguments, **named) -> None:
        super().__init__(*arguments, **named)
        self._provider, _, self._model = (self.model_name or "").partition("/")
        self._key = ""
        if self.options.script:
            return
        if not self._model:
            raise ValueError("Name the model with its provider: -m provider/model.")
        variable = f"{self._provider.upper().replace('-', '_')}_API_KEY"
        self._key = self._get_env(variable) or ""
        if not self._key and self._provider not in _KEYLESS:
            raise ValueError(f"There is no key for {self._provider}. Set {variable}.")

    @staticmethod
    def name() -> str:
        return "crystal-code"

    def get_version_command(self) -> str:
        return f"{_CRYSTAL} version"

    def parse_version(self, stdout: str) -> str:
        return stdout.splitlines()[0].split()[-1]

    async def install(self, environment: BaseEnvironment) -> None:
        machine = (await self.exec_as_root(environment, "uname -m")).stdout.split()[-1]
        await environment.upload_file(await asyncio.to_thread(bundle.archive, machine), f"{_FOLDER}/all.tgz")
        await self.exec_as_root(environment, "tar -xozf all.tgz && rm all.tgz", cwd=_FOLDER)
        advice = "echo 'Crystal Code does not start here. The image needs glibc, which Alpine lacks.' >&2"
        await self.exec_as_root(environment, f"{_CRYSTAL} version || {{ {advice}; exit 1; }}")

    async def _give(self, environment: BaseEnvironment, files: dict[str, str]) -> None:
        """Puts files in the data directory, so that no key or task is on a command line or in a log."""
        owner = (await self.exec_as_agent(environment, "id -u")).stdout.split()[-1]
        await self.exec_as_root(environment, f"mkdir -p -m 700 {_HOME}")
        with tempfile.TemporaryDirectory() as folder:
            for name, text in files.items():
                (path := Path(folder, name)).touch(0o600)
                path.write_text(text, "utf-8")
                await environment.upload_file(path, f"{_HOME}/{name}")
        await self.exec_as_root(environment, f"chown -R {int(owner)} {_HOME}")

    def _command(self) -> str:
        logs, options = self.environment_logs_dir, self.options
        model = ["--provider", self._provider, "--model", self._model]
        if options.script:
            model = ["--protocol", "script", "--base-url", f"{_HOME}/script.json"]
        flags = [*model, "--home", _HOME, "--approval", "full", "--workspace-trust", "off", "--keep-running"]
        flags += ["--format", "json", "--trajectory", f"{logs}/trajectory.json"]
        flags += ["--thinking", options.reasoning_effort] if options.reasoning_effort else []
        return shell_line.of(
            [*_CRYSTAL.split(), "run", *flags, *shlex.split(options.flags)], _HOME, str(logs)
        )

    @with_prompt_template
    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        files = {"task.txt": instruction}
        if self.options.script:
            files["script.json"] = Path(self.options.script).read_text("utf-8")
        elif self._key:
            files["credentials.json"] = json.dumps({self._provider: {"apiKey": self._key}})
        await self._give(environment, files)
        addresses = {name: value for name in _ADDRESSES if (value := self._get_env(name))}
        try:
            await self.exec_as_agent(environment, self._command(), env=addresses)
        except asyncio.CancelledError:  # Time is up. Harbor would leave it working while the tests run.
            stop = f'pid=$(cat {_HOME}/pid) && kill "$pid" && while kill -0 "$pid"; do sleep 0.1; done'
            await environment.exec(f"{stop}; rm -f {_HOME}/credentials.json", timeout_sec=_STOP_SECONDS)
            raise

    def populate_context_post_run(self, context: AgentContext) -> None:
        path = self.logs_dir / "trajectory.json"
        if not (path.exists() and path.stat().st_size):  # It never began, or was killed.
            path.unlink(missing_ok=True)
            return
        trajectory = json.loads(path.read_bytes())
        totals = trajectory["final_metrics"]
        context.n_input_tokens = totals.get("total_prompt_tokens")
        context.n_cache_tokens = totals.get("total_cached_tokens")
        context.n_output_tokens = totals.get("total_completion_tokens")
        context.cost_usd = totals.get("total_cost_usd")
        context.metadata = {"status": trajectory["extra"]["status"]}
