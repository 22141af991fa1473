"""The headers in which the stateless revision repeats a tool's arguments."""

from crystalcode.engine.mcp.routing import Routing


def test_a_tool_that_marks_its_arguments_wrongly_is_left_out():
    def tool(name, *marks):
        properties = {f"a{n}": {"type": kind, "x-mcp-header": label} for n, (kind, label) in enumerate(marks)}
        return {"name": name, "inputSchema": {"properties": {"outer": {"properties": properties}}}}

    good = tool("good", ("string", "Region"), ("integer", "Zone"))
    bad = [("string", ""), ("string", "a b"), ("number", "N"), ("object", "O"), ("string", "REGION")]
    page = {"tools": [good, *(tool("bad", ("string", "Region"), mark) for mark in bad)]}
    (routing := Routing()).learn(page)
    assert page["tools"] == [good]
    call = {"name": "good", "arguments": {"outer": {"a0": "eu"}}}
    assert routing.headers("tools/call", call)["Mcp-Param-Region"] == "eu"
