"""What httpx is spared at start-up still works for whoever needs it, such as a plugin."""

import subprocess
import sys

CODE = """
import sys
import crystalcode.providers.transport
assert not {"anyio", "certifi", "idna", "mimetypes", "platform"} & set(sys.modules)
import anyio, httpcore, httpx
print(httpx.URL("http://bücher.example/").raw_host.decode())
print(b"image/png" in httpx.Request("POST", "http://a.example", files={"f": ("a.png", b"")}).read())
print(bool(httpcore.default_ssl_context().get_ca_certs()))
async def pool():
    async with httpcore.AsyncConnectionPool():
        await httpcore.AnyIOBackend().sleep(0)
anyio.run(pool)
"""


def test_deferred_modules_load_at_first_use():
    done = subprocess.run([sys.executable, "-c", CODE], capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (["xn--bcher-kva.example", "True", "True"], "")
