"""A server built on the official `mcp` package.

    python official_server.py stdio|http|sse [json] [resumable] [stateless]

The HTTP forms print their URL on the first line. `json` answers with documents instead of streams,
`resumable` keeps events for replay, and `stateless` refuses the handshake, which leaves only the
stateless revision.
"""

import json
import os
import socket
import sys
import warnings

import anyio
import mcp_types as types
from mcp.server.lowlevel.server import NotificationOptions, Server
from mcp.server.streamable_http import EventMessage, EventStore
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from mcp.shared.exceptions import MCPError
from mcp.shared.message import SessionMessage

STATELESS = "2026-07-28"
PAGE = 4
TEXT = {"type": "string"}
FORM = {"type": "object", "properties": {"name": TEXT, "age": {"type": "integer"}}, "required": ["name"]}
NO_HANDSHAKE = {"code": -32022, "message": "Unsupported protocol version", "data": {"supported": [STATELESS]}}
TOOLS = {}
RESOURCES = {"note://greeting": "Hello from a resource.", "note://pixel": None}
waits = {}
bus = InMemorySubscriptionBus()


def tool(read_only=False, **properties):
    def register(function):
        described = types.Tool(
            name=function.__name__,
            description=function.__doc__,
            input_schema={"type": "object", "properties": properties},
            annotations=types.ToolAnnotations(read_only_hint=True) if read_only else None,
        )
        TOOLS[function.__name__] = (described, function)
        return function

    return register


def words(text):
    return types.TextContent(type="text", text=text)


def needs(request):
    return types.InputRequiredResult(input_requests={"it": request}, request_state="asked")


@tool(read_only=True, text=TEXT)
async def echo(ctx, params, text=""):
    """Says the text back."""
    return text


@tool(a={"type": "number"}, b={"type": "number"})
async def add(ctx, params, a, b):
    """Adds two numbers."""
    return types.CallToolResult(content=[words(str(a + b))], structured_content={"sum": a + b})


@tool()
async def fail(ctx, params):
    """Reports an error."""
    return types.CallToolResult(content=[words("It went wrong.")], is_error=True)


@tool()
async def picture(ctx, params):
    """Gives text and an image."""
    image = types.ImageContent(type="image", data="aGk=", mime_type="image/png")
    return types.CallToolResult(content=[words("A picture."), image])


@tool(name=TEXT)
async def variable(ctx, params, name):
    """Reads a variable of the server's environment."""
    return os.environ.get(name, "unset")


@tool(label=TEXT, seconds={"type": "number"})
async def wait(ctx, params, label="", seconds=60):
    """Sleeps."""
    waits[label] = "waiting"
    try:
        await anyio.sleep(seconds)
    except anyio.get_cancelled_exc_class():
        waits[label] = "cancelled"
        raise
    waits[label] = "done"
    return "done"


@tool(read_only=True, label=TEXT)
async def wait_state(ctx, params, label=""):
    """Says how a wait went: unknown, waiting, cancelled or done."""
    return waits.get(label, "unknown")


@tool(message=TEXT, schema={"type": "object"})
async def ask(ctx, params, message="Who are you?", schema=FORM):
    """Asks the user to fill in a form, and gives the outcome as JSON."""
    if ctx.protocol_version != STATELESS:
        answer = await ctx.session.elicit_form(message, schema, ctx.request_id)
    elif params.request_state == "asked":
        answer = params.input_responses["it"]
    else:
        form = types.ElicitRequestFormParams(message=message, requested_schema=schema)
        return needs(types.ElicitRequest(params=form))
    return answer.model_dump_json(exclude_none=True)


@tool()
async def roots(ctx, params):
    """Gives the client's roots."""
    if ctx.protocol_version != STATELESS:
        answer = await ctx.session.list_roots()
    elif params.request_state == "asked":
        answer = params.input_responses["it"]
    else:
        return needs(types.ListRootsRequest())
    return " ".join(str(root.uri) for root in answer.roots)


@tool()
async def sample(ctx, params):
    """Pings the client and asks for sampling; gives the code of the refusal."""
    if ctx.protocol_version == STATELESS:
        wish = types.CreateMessageRequestParams(messages=[], max_tokens=1)
        return needs(types.CreateMessageRequest(params=wish))
    await ctx.session.send_ping()
    try:
        await ctx.session.create_message([], max_tokens=1, related_request_id=ctx.request_id)
    except MCPError as error:
        return str(error.code)
    return "sampled"


@tool(name=TEXT)
async def grow(ctx, params, name="grown"):
    """Adds a tool that echoes, and says that the list changed."""
    TOOLS[name] = (TOOLS["echo"][0].model_copy(update={"name": name}), echo)
    if ctx.protocol_version == STATELESS:
        await bus.publish(ToolsListChanged())
    else:
        await ctx.session.send_tool_list_changed()
    return name


@tool(region={**TEXT, "x-mcp-header": "Region"})
async def route(ctx, params, region):
    """Gives back an argument that stateless HTTP repeats in a header."""
    return region


@tool()
async def hang_up(ctx, params):
    """Ends its response stream before it answers, where that can be resumed."""
    await ctx.close_sse_stream()
    await anyio.sleep(0.1)
    return "resumed"


@tool()
async def crash(ctx, params):
    """Exits in mid-call."""
    print("Out of cheese.", file=sys.stderr, flush=True)
    os._exit(3)


async def list_tools(ctx, params):
    start = int(params.cursor) if params and params.cursor else 0
    page = [described for described, _ in TOOLS.values()][start : start + PAGE]
    more = start + PAGE < len(TOOLS)
    return types.ListToolsResult(tools=page, next_cursor=str(start + PAGE) if more else None)


async def call_tool(ctx, params):
    if params.name not in TOOLS:
        raise MCPError(types.INVALID_PARAMS, f"No tool is called {params.name}")
    result = await TOOLS[params.name][1](ctx, params, **(params.arguments or {}))
    return types.CallToolResult(content=[words(result)]) if isinstance(result, str) else result


async def list_resources(ctx, params):
    found = [types.Resource(uri=uri, name=uri.removeprefix("note://")) for uri in RESOURCES]
    return types.ListResourcesResult(resources=found)


async def read_resource(ctx, params):
    if params.uri not in RESOURCES:
        raise MCPError(types.INVALID_PARAMS, "No such resource")
    if text := RESOURCES[params.uri]:
        content = types.TextResourceContents(uri=params.uri, text=text, mime_type="text/plain")
    else:
        content = types.BlobResourceContents(uri=params.uri, blob="aGk=", mime_type="image/png")
    return types.ReadResourceResult(contents=[content])


async def list_prompts(ctx, params):
    arguments = [types.PromptArgument(name="topic", required=True), types.PromptArgument(name="tone")]
    review = types.Prompt(name="review", description="Asks for a review.", arguments=arguments)
    return types.ListPromptsResult(prompts=[review, types.Prompt(name="hello", description="Greets.")])


async def get_prompt(ctx, params):
    given = {"tone": "plain", **(params.arguments or {})}
    text = "Say hello." if params.name == "hello" else "Review {topic} in a {tone} tone.".format(**given)
    return types.GetPromptResult(messages=[types.PromptMessage(role="user", content=words(text))])


class Announcing(Server):
    def create_initialization_options(self, *_, **__):
        return super().create_initialization_options(NotificationOptions(True, True, True))


server = Announcing(
    "official",
    get_tool_input_schema=lambda name: TOOLS[name][0].input_schema if name in TOOLS else None,
    on_list_tools=list_tools,
    on_call_tool=call_tool,
    on_list_resources=list_resources,
    on_read_resource=read_resource,
    on_list_prompts=list_prompts,
    on_get_prompt=get_prompt,
    on_subscriptions_listen=ListenHandler(bus),
)


class Events(EventStore):
    def __init__(self):
        self.events = []

    async def store_event(self, stream_id, message):
        self.events.append((stream_id, message))
        return str(len(self.events))

    async def replay_events_after(self, last_event_id, send_callback):
        wanted = self.events[int(last_event_id) - 1][0]
        for number, (stream_id, message) in enumerate(self.events, 1):
            if number > int(last_event_id) and stream_id == wanted and message:
                await send_callback(EventMessage(message, str(number)))
        return wanted


async def serve_stdio(options):
    from mcp.server.stdio import stdio_server

    async with stdio_server() as (reader, writer):
        if "stateless" in options:
            first = (await reader.receive()).message
            refusal = types.JSONRPCError(jsonrpc="2.0", id=first.id, error=types.ErrorData(**NO_HANDSHAKE))
            await writer.send(SessionMessage(refusal))
        await server.run(reader, writer, server.create_initialization_options())


def http_app(options):
    from starlette.responses import Response

    app = server.streamable_http_app(
        json_response="json" in options,
        event_store=Events() if "resumable" in options else None,
        retry_interval=20,
    )

    async def only_stateless(scope, receive, send):
        if scope["type"] != "http" or (b"mcp-protocol-version", STATELESS.encode()) in scope["headers"]:
            return await app(scope, receive, send)
        body = json.dumps({"jsonrpc": "2.0", "id": None, "error": NO_HANDSHAKE})
        return await Response(body, 400, media_type="application/json")(scope, receive, send)

    return only_stateless if "stateless" in options else app


def sse_app():
    from mcp.server.sse import SseServerTransport
    from starlette.applications import Starlette
    from starlette.responses import Response
    from starlette.routing import Mount, Route

    transport = SseServerTransport("/messages/")

    async def stream(request):
        async with transport.connect_sse(request.scope, request.receive, request._send) as pipes:
            await server.run(*pipes, server.create_initialization_options())
        return Response()

    return Starlette(routes=[Route("/sse", stream), Mount("/messages/", transport.handle_post_message)])


def main(kind, *options):
    warnings.simplefilter("ignore")  # Roots and sampling are deprecated.
    if kind == "stdio":
        anyio.run(serve_stdio, options)
        return
    import uvicorn

    app, path = (sse_app(), "sse") if kind == "sse" else (http_app(options), "mcp")
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/{path}", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=1)).run([listener])


if __name__ == "__main__":
    main(*sys.argv[1:])
