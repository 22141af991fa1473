import gc
import tracemalloc

from crystalcode.engine.agent.turn import run_turn
from crystalcode.terminal.screen.feed import Feed
from display.transcript.log import Log
from display.transcript.viewport import Viewport
from tests.support.dialects import Say


def test_p5_a_thousand_turns_hold_no_old_tool_output(product, open_agent, server):
    product.define_model(contextWindow=64_000)
    product.configure(undo=False)  # Its one look at the workspace starts on a timer, so in any turn.
    product.write("big", "a line of output that nobody will look at again\n" * 400)
    reads = Say(calls=[("read", {"path": "big"})], tokens=None, step=99)

    def answer(request):
        server.requests.clear()
        return (
            reads
            if b'"tools"' in request.data and request.data.endswith(b'go"}]}')
            else Say("ok", tokens=None)
        )

    server.strict, server.otherwise = False, answer
    agent, view = open_agent(), Viewport(Log())
    agent.session.emit = Feed(view.log, lambda: agent.session.settings).show

    def turns(count):
        for _ in range(count):
            assert run_turn(agent.session, "go", agent, agent.cancel)[::2] == ("completed", 1)
            view.rows(80, 24)
        gc.collect()

    turns(800)
    tracemalloc.start()
    turns(200)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert len(view.log.entries) > 3000 and held < 200 * 22_000 / 2
