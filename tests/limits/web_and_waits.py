"""Trials of what HTML may hold, of signing in, and of how long others are waited for."""

import fcntl
import gzip
import json
import os
import ssl
import threading
import time
from contextlib import contextmanager
from itertools import pairwise

import trustme

from tests.engine.mcp.guarded_server import ISSUER, agreed, fetch, guarded
from tests.limits.staged import TOOLS, WebServer, fetched, reply, stdio_server
from tests.limits.trial import SLOW, Trial
from tests.limits.trials import ALL_KEPT, MIB, kept, lost, typed
from tests.support.dialects import Say, call
from tests.support.server import ModelServer, Raw

_PLUGIN = """
import time
from crystalcode.api import Classification, Contributions, Hooks, Plugin, tool
@tool
def own_tool() -> str:
    "Does nothing."
    return ""
class Own(Plugin, Hooks):
    name = "own"
    def contribute(self):
        return Contributions(tools=[own_tool], classifiers=[self.classify], hooks=[self])
    def classify(self, name, arguments, context):
        time.sleep({classifying})
        return Classification("read")
    def on_session_ended(self, session):
        time.sleep({ending})
        open("ended", "w").close()
"""


def page(c, html):
    return fetched(c, Raw([html.encode()], 200, {"Content-Type": "text/html"}))


def long_tag(c, n):
    return page(c, "<a href=/next".ljust(n - 1) + ">link</a>")


def long_link(c, n):
    return page(c, f"<a href={'http://a.test/'.ljust(n, 'q')}>link</a>")


def spanned_columns(c, n):
    row = page(c, f"<table><tr><td colspan={n}>a<tr><td>b</table>").partition("| a ")[2]
    return lost(n, row.partition("\n")[0].count("|"))


def nested_quotations(c, n):
    return lost(n, page(c, "<blockquote>" * n + "deep").splitlines()[-1].count(">"))


@contextmanager
def site_for(c):
    with guarded() as site:
        c.product.save("mcp.json", {"mcpServers": {"s": {"url": site.url}}})
        yield site


def signed_in(c, after_seconds=0):
    """What `crystal mcp login` says to a user who takes that long to agree in the browser."""
    opener = c.product.extend("bin", {"open": '#!/bin/sh\necho "$1" > "$0.tmp"; mv "$0.tmp" "$0.url"'})
    c.product.env["BROWSER"] = str(opener / "open")
    shown, ended = opener / "open.url", threading.Event()

    def agree():
        while not shown.exists():
            if ended.wait(0.02):
                return
        if not ended.wait(after_seconds):
            fetch(agreed(shown.read_text().strip()))

    user = threading.Thread(target=agree)
    user.start()
    c.patience_seconds += after_seconds
    try:
        return c.command("mcp", "login", "s")
    finally:
        ended.set()
        user.join()


def slow_user(c, n):
    with site_for(c):
        return signed_in(c, n)


def slow_issuer(c, n):
    def late(request):
        time.sleep(n)
        request.at_token()

    with site_for(c) as site:
        site.ways["/token"] = late
        return signed_in(c)


def redirecting_issuer(c, n):
    """The metadata is at the last of that many addresses."""
    with site_for(c) as site:
        places = [ISSUER, *(f"/hop{number}" for number in range(1, n))]
        site.documents[places[-1]] = site.documents[ISSUER]
        for place, following in pairwise(places):
            site.ways[place] = lambda request, following=following: request.reply(302, Location=following)
        return signed_in(c)


def wordy_issuer(c, n):
    def metadata(request):
        start = json.dumps(site.documents[ISSUER])[:-1].encode().ljust(MIB + n % MIB - 1)
        request.reply(200, Content_Encoding="gzip")
        request.wfile.write(
            gzip.compress(start) + gzip.compress(b" " * MIB) * (n // MIB - 1) + gzip.compress(b"}")
        )

    with site_for(c) as site:
        site.ways[ISSUER] = metadata
        return signed_in(c)


def hold(path, seconds):
    """Takes the lock of that file, as another crystal would, and lets it go after that long."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT)
    fcntl.lockf(descriptor, fcntl.LOCK_EX)
    threading.Timer(seconds, os.close, [descriptor]).start()


def held_sign_in(c, n):
    with site_for(c):
        signed_in(c)
        hold(next(c.home.glob("mcp-sign-ins/*.lock")), n)
        return c.command("mcp", "logout", "s")


def held_settings(c, n):
    """The lock is taken as a turn ends, so that the command's start is not counted."""

    def finish(_):
        hold(c.home / ".lock", n)
        return Say("Finished.")

    seen = typed(c, "go\n/plugins off\n", finish)
    return f"{seen} Saved: {c.product.load('config.json').get('plugins')}"


def slow_handshake(c, n):
    """The time to connect includes TLS, for which this server is ready only after that long."""

    class Slow(ModelServer):
        def get_request(self):
            time.sleep(n)
            return super().get_request()

    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    c.product.env["SSL_CERT_FILE"] = str(c.product.write("ca.pem", authority.cert_pem.bytes()))
    with Slow(Say("Finished."), tls=context) as secure:
        models = {"m": {"contextWindow": 200_000}}  # An unlisted one would be asked about first.
        c.product.reach_here("my-openai", "openai", baseUri=secure.url("openai"), models=models)
        return c.run()


def slow_listing(c, n):
    def special(_, message):
        if message.get("method") == "tools/list":
            return Raw([n, json.dumps(reply(message, TOOLS)).encode()])
        return None

    with WebServer(c, special):
        return c.run()


def unfit_answers(c, n):
    """The user answers a form's number with a word, until the last of that many tries."""
    stdio_server(
        c,
        "schema = {'properties': {'age': {'type': 'integer'}}, 'required': ['age']}",
        "send(id='form', method='elicitation/create', params={'requestedSchema': schema})",
        "send(id=request['id'], result=text('Form: ' + json.loads(input())['result']['action']))",
    )
    c.server.otherwise = Say("Finished.")
    return typed(c, "go\n" + "word\n" * (n - 1) + "7\n", call("mcp__s__t"))


def add_slow_plugin(c, classifying=0, ending=0):
    source = _PLUGIN.format(classifying=classifying, ending=ending)
    c.product.extend("plugins/own", {"plugin.json": {"module": "own.py", "type": "Own"}, "own.py": source})


def slow_classifier(c, n):
    add_slow_plugin(c, classifying=n)
    return c.run(call("own_tool"))


def slow_ending(c, n):
    add_slow_plugin(c, ending=n)
    c.run()
    return "Whole" if (c.workspace / "ended").exists() else "Left"


SIGNED_IN = "Signed in"
TRIALS = {
    "engine.web.visible_html:_MAX_TAG_CHARACTERS": Trial(long_tag, r"\[link\]\(", "\nlink$", 4 * MIB),
    "engine.web.markdown:_MAX_OPEN_ELEMENTS": Trial(
        lambda c, n: page(c, "first" + "<u>" * n + "last"),
        "firstlast$",
        "only its start.*first$",
        1_500_000,
        over=2,
    ),
    "engine.web.markdown:_MAX_LINK_CHARACTERS": Trial(long_link, r"\[link\]\(", "\nlink$", 30_000),
    "engine.web.markdown:_MAX_SPANNED_COLUMNS": Trial(spanned_columns, ALL_KEPT, kept(30), 10**8),
    "engine.web.markdown:_MAX_INDENT_LEVELS": Trial(nested_quotations, ALL_KEPT, kept(10), 50_000),
    "engine.mcp.oauth.browser:MAX_SIGN_IN_SECONDS": Trial(
        slow_user, SIGNED_IN, "within 10 minutes", None, SLOW, under=5, over=3
    ),
    "engine.mcp.oauth.guard:MAX_REQUEST_SECONDS": Trial(
        slow_issuer, SIGNED_IN, "within 30 seconds", None, SLOW, under=3
    ),
    "engine.mcp.oauth.guard:_MAX_REDIRECTS": Trial(redirecting_issuer, SIGNED_IN, "redirects too many", 1000),
    "engine.mcp.oauth.guard:MAX_REPLY_BYTES": Trial(wordy_issuer, SIGNED_IN, "more than 5 MiB", 2000 * MIB),
    "engine.mcp.oauth.store:MAX_WAIT_SECONDS": Trial(
        held_sign_in, "Signed out", "Another crystal is renewing", None, SLOW, under=3, over=6
    ),
    "base.disk:LOCK_WAIT_SECONDS": Trial(
        held_settings, "Saved: False", "holds its lock.*Saved: None", None, SLOW, under=1, over=2
    ),
    "providers.transport:CONNECT_SECONDS": Trial(
        slow_handshake, "Finished", "Cannot reach.*timed out", None, SLOW, under=3, over=3
    ),
    "engine.mcp.connections:LIST_SECONDS": Trial(
        slow_listing, "mcp__s__t", "tools/list within 30 s.*Finished", None, SLOW, under=3
    ),
    "engine.mcp.elicitation:MAX_TRIES": Trial(unfit_answers, "Form: accept", "Form: decline", None),
    "engine.extensions.python_tools:CLASSIFY_SECONDS": Trial(
        slow_classifier, "Finished", "more than 2 seconds.*privileged", 1000, SLOW, under=1
    ),
    "engine.extensions.plugins.hooks:_ENDING_SECONDS": Trial(
        slow_ending, "Whole", "Left", 1000, SLOW, under=1
    ),
}
