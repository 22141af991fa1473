"""A stdio server that misbehaves on request: each method names a way, as does the first argument."""

import json
import os
import signal
import subprocess
import sys
import time

MODE = sys.argv[1] if sys.argv[1:] else ""
seen = []


def emit(value):
    print(value if isinstance(value, str) else json.dumps(value), flush=True)


def rpc(**fields):
    return {"jsonrpc": "2.0", **fields}


def start_sleeper(**options):
    return subprocess.Popen([sys.executable, "-c", "import time; time.sleep(30)"], **options).pid


def serve(method, params, number):
    """The result, or None for no answer."""
    if method == "initialize":
        if MODE == "refusing":
            return emit(rpc(id=number, error={"code": -32603, "message": "No database"}))
        revision = "1999-01-01" if MODE == "ancient" else "2024-11-05"
        return {"protocolVersion": revision, "capabilities": {"tools": {}, "resources": {}}}
    if method == "tools/list":
        if MODE == "restless":
            emit(rpc(method="notifications/tools/list_changed"))
            return {"tools": [{"name": f"tool{number}"}, {"name": "odd", "inputSchema": {"type": "array"}}]}
        if MODE == "endless":
            return {"tools": [{"name": f"tool{number}"}], "nextCursor": str(number)}
        name = params.get("cursor", "first")
        return {"tools": [{"name": name}, 7, None], "nextCursor": "b" if name == "a" else "a"}
    if method == "say":
        for line in params["lines"]:
            emit(line.replace("$ID", str(number)))
        return None
    if method == "huge":
        return {"text": "x" * params["size"]}
    if method == "shout":
        sys.stderr.write("noise\n" * 200_000)
        return {}
    if method == "seen":
        return {"messages": seen}
    if method == "family":
        return {"pids": [os.getpid(), start_sleeper(), start_sleeper(start_new_session=True)]}
    if method == "where":
        return {"folder": os.getcwd(), "names": list(os.environ), "leads": os.getsid(0) == os.getpid()}
    if method == "abandon":
        start_sleeper()
        os._exit(4)
    if method == "doze":
        emit(rpc(id=number, result={}))
        return time.sleep(params["nap"])
    if method != "stall":
        emit(rpc(id=number, error={"code": -32601, "message": "Method not found"}))
    return None


if MODE == "dying":
    sys.exit(
        "chatter\n" * 5000 + f"\x1b[31mThe key {os.environ['WIKI_TOKEN']} is wrong for pg://u:pw@db/x?k=v"
    )
if MODE in ("stubborn", "mute"):
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
if MODE == "mute":
    time.sleep(30)
for line in sys.stdin:
    message = json.loads(line)
    seen.append(message)
    if "method" in message and "id" in message:
        result = serve(message["method"], message["params"], message["id"])
        if result is not None:
            emit(rpc(id=message["id"], result=result))
if MODE == "stubborn":
    time.sleep(30)
