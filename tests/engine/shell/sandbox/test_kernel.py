"""What the real kernel refuses and permits. Each refusal is first shown to work without the sandbox."""

import ctypes
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from crystalcode.engine.shell.sandbox import abi, seccomp
from tests.engine.shell.sandbox.marks import ABI, GIT, NO_NAMESPACES, needs_git, needs_sandbox
from tests.support.product import ROOT

pytestmark = needs_sandbox
NOBODY = 65534
FILES = """
mkdir -p work/src granted library outside user/.ssh user/.gnupg user/.crystal/{space,skills,sessions}
for name in work/a work/src/b granted/f library/f outside/f user/{notes,key,.netrc,.ssh/id,.gnupg/k} \
    user/.crystal/{config.json,space/f,skills/f,sessions/s}; do echo text > $name; done
ln -s ../outside/f work/out; ln -s ../user/.ssh/id work/secret
"""


class Site:
    def __init__(self, top, runner):
        self.top, self.runner = top, runner
        self.rules = {f"{top}/granted": "write", f"{top}/library": "read"}

    def run(self, level, command, workspace="work", **rules):
        rules = self.rules | {f"{self.top}/{workspace}/{name}": mode for name, mode in rules.items()}
        print(
            json.dumps([level, command, str(self.top / workspace), rules]), file=self.runner.stdin, flush=True
        )
        code, self.output, self.taken = json.loads(self.runner.stdout.readline())
        return code == 0

    def works(self, *arguments, **options):
        assert self.run(*arguments, **options), self.output
        return self.output


@pytest.fixture(scope="module")
def probe_program(tmp_path_factory):
    if not shutil.which("cc"):
        return None
    built = tmp_path_factory.mktemp("probe") / "probe"
    subprocess.run(["cc", "-o", built, Path(__file__).with_name("probe.c")], check=True)
    return built


def listeners(stack, top):
    def bound(family, kind, address):
        made = stack.enter_context(socket.socket(family, kind))
        made.bind(address)
        if kind == socket.SOCK_STREAM:
            made.listen(64)
        return made.getsockname()

    bound(socket.AF_UNIX, socket.SOCK_STREAM, f"{top}/stream")
    bound(socket.AF_UNIX, socket.SOCK_DGRAM, f"{top}/datagram")
    bound(socket.AF_UNIX, socket.SOCK_STREAM, f"\0{top}")
    ports = {"TCP": socket.SOCK_STREAM, "UDP": socket.SOCK_DGRAM}
    return {name: str(bound(socket.AF_INET, kind, ("127.0.0.1", 0))[1]) for name, kind in ports.items()}


@pytest.fixture(
    scope="module", params=["root", "user", "root-abi1", "user-abi5", "root-bare", "user-bare-abi5"]
)
def site(request, probe_program):
    """A "bare" kernel allows no namespaces."""
    who, _, version = request.param.replace("-bare", "").partition("-abi")
    has_namespaces = "-bare" not in request.param
    if has_namespaces and NO_NAMESPACES:
        pytest.skip(NO_NAMESPACES)
    if who == "root" and os.geteuid():
        pytest.skip("needs root")
    user = 0 if who == "root" else os.geteuid() or NOBODY
    identity = {"user": user, "group": user, "extra_groups": []} if user != os.geteuid() else {}
    with ExitStack() as stack:
        # Not under pytest's folder, which only its owner can enter.
        top = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp"))).resolve()
        (top / "bin").mkdir()
        if probe_program:
            shutil.copy(probe_program, top / "bin")
        terminal = [stack.enter_context(open(end, "rb", 0)).fileno() for end in os.openpty()][1]
        stranger = stack.enter_context(subprocess.Popen(["cat"], stdin=subprocess.PIPE, **identity))
        env = listeners(stack, top) | {
            "TOP": str(top),
            "TTY": os.ttyname(terminal),
            "OTHER": str(stranger.pid),
        }
        shared = stack.enter_context(tempfile.NamedTemporaryFile(dir="/dev/shm"))
        libc = ctypes.CDLL(None)
        stack.callback(libc.shmctl, segment := libc.shmget(0, 1, 0o666), 0, None)
        env |= {"SHARED": shared.name, "SEGMENT": str(segment)}
        env |= {"HOME": f"{top}/user", "PATH": f"{top}/bin:/usr/local/bin:/usr/bin:/bin", "LANG": "C"}
        for path in (top, top / "stream", top / "datagram", env["TTY"], shared.name):
            os.chown(path, user, -1)
        version = min(int(version or ABI), ABI)
        command = [sys.executable, "-m", "tests.engine.shell.sandbox.runner", str(user), str(version)]
        command.append(str(int(has_namespaces)))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        made = Site(top, stack.enter_context(subprocess.Popen(command, cwd=ROOT, env=env, **pipes)))
        made.abi, made.is_root, made.has_namespaces = version, not user, has_namespaces
        assert made.works("off", FILES + "id -u", workspace=".") == f"{user}\n"
        yield made


REFUSED = {
    "write outside": "echo x >> ../outside/f",
    "create outside": "echo x > ../outside/new$$",
    "remove outside": "touch -c ../outside/f; mv ../outside/f ../outside/g && mv ../outside/g ../outside/f",
    "write through a link": "echo x >> out",
    "link from outside": "ln ../outside/f linked$$ && rm linked$$",
    "write a read directory": "echo x >> ../library/f",
    "write in the home": "echo x >> ~/notes",
    "shared tmp": "f=$(mktemp -p /tmp) && rm $f",
    "the user's shared memory": "cat $SHARED",
    "truncate": "probe truncate ../outside/f",
    "truncate by opening": "probe open-truncating ../outside/f",
    "ssh key": "cat ~/.ssh/id",
    "gnupg": "cat ~/.gnupg/k",
    "netrc": "cat ~/.netrc",
    "provider key file": "cat ~/key",
    "credential through a link": "cat secret",
    "credential through proc": "cat /proc/self/root$HOME/.ssh/id",
    "data directory": "cat ~/.crystal/config.json",
    "saved sessions": "cat ~/.crystal/sessions/s",
    "our environment": "cat /proc/$PPID/environ",
    "our threads": "(for f in /proc/$PPID/task/*/environ; do read -rn1 < $f && exit; done; false)",
    "our memory": ": < /proc/$PPID/mem",
    "our descriptors": "readlink /proc/$PPID/fd/0",
    "another's environment": "cat /proc/$OTHER/environ",
    "trace another": "probe trace $OTHER",
    "signal us": "kill -0 $PPID",
    "the session's environment": "cat /proc/$SESSION/environ",
    "signal the session": "kill -0 $SESSION",
    "a terminal by the session's root": ": < /proc/$SESSION/root$TTY",
    "mount": "mkdir -p mnt && mount -t tmpfs none mnt && umount mnt",
    "write a terminal": "echo x > $TTY",
    "read a terminal": ": < $TTY",
    "tcp": ": > /dev/tcp/127.0.0.1/$TCP",
    "udp": "{ echo x && echo the first was taken; } > /dev/udp/127.0.0.1/$UDP",
    "socket file": "probe connect $TOP/stream",
    "abstract socket": "probe connect @$TOP",
    "datagram from a pair": "probe pair-send $TOP/datagram",
    "io_uring": "probe ring",
    "the user's System V memory": "probe look-at $SEGMENT",
    "32-bit calls": "ulimit -c 0; probe 32-bit",
    "make a device": "mknod node$$ c 1 3 && rm node$$",
}
# A hardened system refuses these by itself.
MAY_BE_ABSENT = {"trace another", "our memory", "io_uring", "32-bit calls", "make a device", "flags", "mount"}
ONLY_IN_WORKSPACE = {
    "write": "echo x > new && echo y >> src/b && rm new",
    "folders and links": "mkdir -p d/e && ln -s e d/l && mkfifo d/p && mv d/p d/e && rm -r d",
    "granted directory": "echo x > ../granted/new",
    "modes": "chmod 644 a",
    "owner": "chown $(id -u) a",
    "times": "touch -c -d yesterday a",
    "flags": "probe flags a",
    "read outside": "cat ../outside/f ~/notes",
    "list outside": "ls ~ /",
    "space": "cat ~/.crystal/space/f",
}
PERMITTED = {
    "tmpdir": 'f=$(mktemp) && echo x > $f && { [ -z "$TMPDIR" ] || [ "$(stat -c %a "$TMPDIR")" = 700 ]; }',
    "read": "cat a src/b && ls -R",
    "granted directories": "cat ../granted/f ../library/f",
    "system": "cat /etc/passwd /proc/self/status && ls /usr",
    "skills": "cat ~/.crystal/skills/f",
    "devices": "echo x > /dev/null && head -c1 /dev/urandom /dev/zero > /dev/null && echo x > /dev/stderr",
    "pipes": "diff <(echo a) <(echo a) | cat",
    "socket pair": "probe pair",
    "signal its own": "sleep 9 & kill $! && ! wait $!",
}


def ready(site, name, command, level):
    if "probe " in command and not (site.top / "bin/probe").exists():
        pytest.skip("needs cc")
    if not site.run(level, command):
        assert name in MAY_BE_ABSENT, site.output
        pytest.skip(f"not possible here even without the sandbox: {site.output}")


@pytest.mark.parametrize("name", REFUSED)
def test_refused_at_both_levels(site, name):
    if name == "make a device" and not site.is_root:
        pytest.skip("needs root")
    ready(site, name, REFUSED[name], "off")
    assert [level for level in ("workspace", "read-only") if site.run(level, REFUSED[name])] == []


@pytest.mark.parametrize("name", ONLY_IN_WORKSPACE)
def test_permitted_in_workspace_and_refused_in_read_only(site, name):
    if name in MAY_BE_ABSENT:
        ready(site, name, ONLY_IN_WORKSPACE[name], "off")
    site.works("workspace", ONLY_IN_WORKSPACE[name])
    assert not site.run("read-only", ONLY_IN_WORKSPACE[name])


@pytest.mark.parametrize("name", PERMITTED)
def test_permitted_at_both_levels(site, name):
    ready(site, name, PERMITTED[name], "off")
    for level in ("workspace", "read-only"):
        assert site.run(level, PERMITTED[name]), site.output


def test_what_depends_on_the_kernel(site):
    assert site.run("workspace", "kill -0 $OTHER") == (site.abi < abi.SCOPES)
    assert site.run("workspace", "ln a src/a2 && rm src/a2") == (site.abi >= abi.MOVES)
    ready(site, "", "probe serve own && rm own", "off")
    assert site.run("workspace", "probe serve own && rm own") == (site.abi >= abi.SOCKET_FILES)


OF_ITS_OWN = {
    "loopback": "probe listen 127.0.0.1",
    "pseudo-terminal": "probe terminal",
    "shared memory folder": "f=$(mktemp -p /dev/shm) && rm $f",
    "System V memory": "probe segment",
    "message queue": "probe queue /q$$",
    "interfaces": "probe interfaces",
}


@pytest.mark.parametrize("name", OF_ITS_OWN)
def test_what_namespaces_give(site, name):
    ready(site, name, OF_ITS_OWN[name], "off")
    assert site.run("workspace", OF_ITS_OWN[name]) == site.has_namespaces, site.output
    assert not site.run("read-only", OF_ITS_OWN[name])


def test_commands_reach_each_other(site):
    ready(site, "", "probe pair", "off")
    if not site.has_namespaces:
        pytest.skip("needs namespaces")
    pid = site.works(
        "workspace", "probe stay $TCP > up & until [ -s up ]; do sleep .01; done; rm up; echo $!"
    )
    assert site.works("workspace", "cat < /dev/tcp/127.0.0.1/$TCP") == "inside"
    site.works("workspace", f"kill {pid}")


@pytest.mark.parametrize("level", ["workspace+network", "read-only+network"])
def test_an_open_network_opens_nothing_else(site, level):
    ready(site, "", "probe pair", "off")
    opened = [name for name, command in REFUSED.items() if site.run(level, command)]
    assert opened == ["tcp", "udp"]
    assert site.run(level, "probe terminal") == (site.has_namespaces and level == "workspace+network")


def test_files_keep_their_owner(site):
    owners = site.works("workspace", "touch owned; stat -c %u:%g owned a; echo $(id -u):$(id -g)").split()
    assert {*owners} == {site.works("off", "stat -c %u:%g owned").strip()}
    if site.is_root:
        site.works("workspace", "chown 1234:56 owned && chmod 600 owned && echo x > owned")
        assert site.works("off", "stat -c %u:%g owned; rm owned") == "1234:56\n"


def test_root_loses_its_powers_and_we_keep_ours(site):
    status = site.works("workspace", "cat /proc/self/status")
    assert int(re.search(r"CapPrm:\s(\w+)", status)[1], 16) & ~0xFB == 0 and "NoNewPrivs:\t1" in status
    assert site.run("off", "echo x >> ../outside/f && cat ~/.ssh/id /proc/$PPID/environ")


def test_closed_paths_inside_a_writable_folder_stay_closed(site):
    site.works("off", "mkdir -p nest/{src,vendor,deep/.ssh} && cd nest && touch f vendor/f deep/.ssh/id", ".")
    tried = {
        "echo x > f && echo x > src/new && cat vendor/f": True,
        "echo x > vendor/f": False,
        "mv vendor src": False,
        "cat deep/.ssh/id": False,
        "echo x > deep/.ssh/authorized_keys": False,
        "mv deep src": False,
    }
    assert {command: site.run("workspace", command, "nest", vendor="read") for command in tried} == tried
    assert not site.run("read-only", "cat deep/.ssh/id", "nest") and site.run(
        "read-only", "ls . deep", "nest"
    )


def test_a_workspace_that_is_the_home_or_the_space(site):
    tried = {"echo x >> notes": True, "echo x >> .crystal/space/f": True, "cat .ssh/id": False}
    tried |= {"echo x > .crystal/permissions.json": False, "mv .crystal c": False, "cat key": False}
    assert {command: site.run("workspace", command, "user") for command in tried} == tried
    assert site.run("workspace", "echo x > new && ! cat ../config.json", "user/.crystal/space")


def test_rules_follow_the_files(site):
    site.works("workspace", "cat ~/notes")
    site.works("off", "echo new > ~/later; mkdir ~/.aws; echo key > ~/.aws/credentials")
    assert site.works("workspace", "cat ~/later && ! cat ~/.aws/credentials 2> /dev/null") == "new\n"


@needs_git
def test_git_works(site):
    settings = (
        "printf '[include]\\npath = more.git\\n' > ~/.gitconfig; printf '[status]\\nshort\\n' > ~/more.git"
    )
    site.works("off", f"{settings}; mkdir -p repo/sub; touch repo/{{f,sub/g}}", ".")
    site.works("workspace", f"git init -q && git add . && {GIT} commit -qm one && echo x > f", "repo")
    assert site.taken == []
    assert site.works("workspace", "git status", "repo") == " M f\n"
    assert site.works("read-only", "git status && git log --format=%s", "repo") == " M f\none\n"
    assert site.works("read-only", "git status", "repo/sub") == " M ../f\n"
    assert not site.run("read-only", "cat ../f", "repo/sub")


@needs_git
@pytest.mark.parametrize("cover", ["chmod 0 .git", "chmod 500 .git/hooks .git", "chmod 0 ."])
def test_a_closed_folder_keeps_no_hook_in_place(site, cover):
    site.works("off", "mkdir -p shut && git init -q shut && mkdir -p shut/.git/hooks", ".")
    site.works("workspace", f"echo x > .git/hooks/pre-commit; {cover}", "shut")
    assert ".git/hooks/pre-commit" in site.taken
    site.works("off", "test -f shut/.git/config -a ! -e shut/.git/hooks/pre-commit && chmod 755 shut", ".")


@pytest.mark.skipif(not shutil.which("cc"), reason="needs cc")
def test_a_c_program_compiles_and_runs(site):
    source = '#include <stdio.h>\\nint main(void) { puts("built"); }\\n'
    assert site.works("workspace", f"printf '{source}' > m.c && cc m.c -o m && ./m") == "built\n"


def test_pytest_runs(site):
    if site.abi not in (ABI, 1):
        pytest.skip("the newest and the oldest version are enough")
    options = f"PYTHONPATH={sysconfig.get_path('purelib')} PYTEST_DISABLE_PLUGIN_AUTOLOAD=1"
    usable = (p for p in (sys.executable, "python3") if site.run("off", f"{options} {p} -c 'import pluggy'"))
    if not (python := next(usable, None)):
        pytest.skip("this user can read no Python that has pytest")
    test = (
        "def test(tmp_path): (tmp_path / 'f').write_text('x'); import asyncio; asyncio.run(asyncio.sleep(0))"
    )
    assert "1 passed" in site.works(
        "workspace", f'echo "{test}" > test_a.py; {options} {python} -m pytest -q'
    )


@pytest.mark.parametrize(
    "column, header", [(0, "x86_64-linux-gnu/asm/unistd_64.h"), (1, "asm-generic/unistd.h")]
)
def test_call_numbers_are_those_of_the_headers(column, header):
    if not (path := Path("/usr/include", header)).exists():
        pytest.skip(f"needs {path}")
    defined = {
        name: int(n) for name, n in re.findall(r"#define __NR(?:3264)?_(\w+)\s+(\d+)", path.read_text())
    }
    ours = {name: both[column] for name, both in seccomp.NUMBERS.items() if name in defined or both[0] < 424}
    assert ours == {name: defined.get(name) for name in ours}
