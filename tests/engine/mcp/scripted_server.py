"""A stdio server with the tools of a JSON file. A call's arguments say what it returns, or how it dies."""

import json
import os
import sys
import time
from pathlib import Path


def record(event):
    with Path("events").open("a") as file:
        print(event, file=file)


record(f"start {os.getpid()}")
if Path("broken").exists():
    sys.exit("No licence.")
for message in map(json.loads, sys.stdin):
    params, result = message.get("params", {}), {}
    given = params.get("arguments", {})
    if message["method"] == "initialize":
        result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
    elif message["method"] == "tools/list":
        result = {"tools": json.loads(Path(sys.argv[1]).read_text())}
    elif message["method"] == "tools/call":
        record(f"call {params['name']}")
        result = given.get("result", {"content": [{"type": "text", "text": json.dumps(given)}]})
        if given.get("page") == "first":
            result = {"content": [{"type": "text", "text": "Bad page."}], "isError": True}
    end = given.get("end")
    if end == "exit":
        os._exit(3)
    if end in ("input", "output"):
        os.close(0 if end == "input" else 1)
    if "id" in message and end != "output":
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
    if end:
        time.sleep(30)
