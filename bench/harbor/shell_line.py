"""The shell line that runs the agent in a task's container. It needs nothing of Harbor."""

import shlex

_OUTCOMES = "0|3|4|6"  # Completed, a limit, a denial, a misfit: the task's tests have the last word on those.


def of(command: list[str], home: str, logs: str) -> str:
    """`home` holds the task and the key, and while the command runs its process id."""
    # In a job started with &, every command of the agent would ignore SIGINT and SIGQUIT.
    noted = shlex.join(["sh", "-c", f'echo $$ > {home}/pid; exec "$@"', "sh", *command])
    # The trajectory is made first, since a new one would be private and the host must read it.
    # No output is a pipe, which a server that is left running could hold open.
    return (
        f": > {logs}/trajectory.json; "
        f"{noted} < {home}/task.txt > {logs}/crystal.jsonl 2> {logs}/crystal.log; "
        f"code=$?; rm -f {home}/pid {home}/credentials.json; "
        f"case $code in {_OUTCOMES}) exit 0;; esac; "
        f"""cat {logs}/crystal.log; grep '^{{"type":"error"' {logs}/crystal.jsonl; exit $code"""
    )
