"""Carries out the Dockerfile's steps in a clean Debian root, and tries the result: make test-docker

It needs root, mmdebstrap and the network, and no Docker engine. So it shows that the steps work,
and shows nothing of Docker's own seccomp and AppArmor rules. Arguments: EXTRAS=mail,slack
"""

import ctypes
import json
import os
import re
import shlex
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from dataclasses import dataclass, field
from pathlib import Path

import psutil
import uvicorn
from starlette.applications import Starlette

from tests.support.model import Model, call

CHECKOUT = Path(__file__).parents[1]
CLONE_NEWNET = 0x40000000
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# The kernel refuses a user namespace, which the sandbox needs, to a process under chroot.
ENTER = """
set -e
mount --bind "$0" "$0" && cd "$0"
mount -t proc proc proc
mount -t tmpfs -o mode=755 tmpfs dev
for name in null zero full random urandom tty; do
    touch dev/$name && mount --bind /dev/$name dev/$name
done
[ -z "$MASKED" ] || mount --bind /dev/null "proc/$MASKED"
ln -s /proc/self/fd dev/fd && mkdir -m 1777 dev/shm dev/pts
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts && ln -s pts/ptmx dev/ptmx
pivot_root . mnt && umount -l /mnt
exec "$@"
"""


@dataclass
class Image:
    root: Path
    environment: dict[str, str] = field(default_factory=lambda: {"PATH": PATH})
    user: str = "root"
    folder: str = "/"
    declared: dict[str, str] = field(default_factory=dict)
    """Holds the instructions that take effect only when a container starts."""

    def command(self, words: list[str], **more: str) -> list[str]:
        """Returns what runs `words` as the first process of a container."""
        home = "/root" if self.user == "root" else f"/home/{self.user}"
        variables = [f"{k}={v}" for k, v in (self.environment | {"HOME": home} | more).items()]
        return [
            *("unshare", "--mount", "--pid", "--fork", "--kill-child"),
            *("sh", "-c", ENTER, str(self.root)),
            *("setpriv", "--reuid", self.user, "--regid", self.user, "--init-groups"),
            *("env", "-i", "-C", self.folder, *variables, *words),
        ]

    def words(self, instruction: str) -> list[str]:
        text = self.declared[instruction]
        return json.loads(text[text.index("[") :])


def instructions() -> list[tuple[str, str]]:
    lines = (CHECKOUT / "Dockerfile").read_text().replace("\\\n", "").splitlines()
    return [tuple(line.split(None, 1)) for line in lines if line.strip() and line[0] != "#"]


def bootstrap(root: Path, base: str) -> None:
    suite = re.fullmatch(r"debian:(\w+)-slim", base)[1]
    subprocess.run(["mmdebstrap", "--quiet", "--variant=minbase", suite, root], check=True)
    for name in ("hosts", "resolv.conf"):
        shutil.copy(f"/etc/{name}", root / "etc")
    # pip trusts what this machine trusts, in case its packages come through a mirror.
    shutil.copy(ssl.get_default_verify_paths().cafile, root / "etc/build-certificates.pem")


def copy(sources: list[str], target: Path) -> None:
    sent = (CHECKOUT / ".dockerignore").read_text().splitlines()
    target.mkdir(parents=True, exist_ok=True)
    for source in sources:
        expect(f"!{source}" in sent, f".dockerignore lets {source} through")
        if (CHECKOUT / source).is_dir():
            ignored = shutil.ignore_patterns(*(line[3:] for line in sent if line[:3] == "**/"))
            shutil.copytree(CHECKOUT / source, target, ignore=ignored, dirs_exist_ok=True)
        else:
            shutil.copy(CHECKOUT / source, target)


def build(root: Path, given: dict[str, str]) -> Image:
    image = Image(root)
    arguments = {"PIP_CERT": "/etc/build-certificates.pem", "DEBIAN_FRONTEND": "noninteractive"}
    for name, text in instructions():
        print(name, " ".join(text.split()), flush=True)
        if name == "FROM":
            bootstrap(root, text)
        elif name == "RUN":
            command = image.command(["sh", "-c", text], **arguments)
            subprocess.run(command, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        elif name == "COPY":
            *sources, target = text.split()
            copy(sources, root / target.lstrip("/"))
        elif name == "ARG":
            key, _, default = shlex.split(text)[0].partition("=")
            arguments[key] = given.get(key, default)
        elif name == "ENV":
            text = re.sub(r"\$(\w+)", lambda found: image.environment[found[1]], text)
            image.environment |= dict(pair.split("=", 1) for pair in shlex.split(text))
        elif name == "USER":
            image.user = text
        elif name == "WORKDIR":
            image.folder = text
        elif name in ("VOLUME", "EXPOSE", "HEALTHCHECK", "ENTRYPOINT", "CMD"):
            image.declared[name] = text
        else:
            sys.exit(f"this script cannot carry out {name}")
    return image


def expect(holds: object, what: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {what}")
    print(f"ok: {what}", flush=True)


def leave_the_network() -> None:
    """Gives this process a loopback and nothing else, since the daemon listens on every address."""
    if ctypes.CDLL(None).unshare(CLONE_NEWNET):
        sys.exit("cannot make a network namespace")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def serve(model: Model) -> str:
    listening = socket.create_server(("127.0.0.1", 0))
    server = uvicorn.Server(uvicorn.Config(Starlette(routes=model.routes), log_level="error"))
    threading.Thread(target=server.run, args=([listening],), daemon=True).start()
    return f"http://127.0.0.1:{listening.getsockname()[1]}/v1"


def output_of(command: list[str]) -> str | None:
    """Returns what a command prints, or None if it fails."""
    done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
    print(done.stdout, end="", flush=True)
    return None if done.returncode else done.stdout


def from_the_host(image: Image, path: str, token: str = "", body: bytes | None = None) -> bytes:
    """Asks as through a published port: by the name localhost, at an address that is not that."""
    port = image.declared["EXPOSE"]
    headers = {"Host": f"localhost:{port}", "Authorization": f"Bearer {token}"}
    request = urllib.request.Request(f"http://127.0.0.2:{port}{path}", body, headers)
    return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).read()


def try_out(image: Image) -> None:
    leave_the_network()
    model = Model()
    wakeful, health = image.words("ENTRYPOINT"), image.command(image.words("HEALTHCHECK"))
    home = image.root / image.declared["VOLUME"].lstrip("/")
    init = ["init", "--yes", "--model", "openai-chat:gpt-4o-mini", "--base-url", serve(model)]
    expect(output_of(image.command([*wakeful, *init, "--preset", "none"])), "init works")
    expect((home / "wakeful.toml").exists(), "the home is on the volume")
    expect(output_of(health) is None, "the health check fails with no daemon")
    daemon = image.command(wakeful + image.words("CMD"))
    with subprocess.Popen(daemon, stdin=subprocess.DEVNULL) as container:
        try:
            deadline = time.monotonic() + 60
            while output_of(health) is None and time.monotonic() < deadline:
                time.sleep(2)
            expect(output_of(health), "the health check passes")
            [first] = psutil.Process(container.pid).children()
            expect(first.uids().real != 0, "the daemon is not root")
            use(image, model, home)
            first.send_signal(signal.SIGTERM)
            # Docker waits this long before it kills a container.
            expect(container.wait(10) == 0, "SIGTERM stops the daemon")
        finally:
            container.kill()
    without_a_sandbox(image, model)


def without_a_sandbox(image: Image, model: Model) -> None:
    """Masks a file in /proc, as Docker does by default."""
    model.script = [call("shell", command="touch /data/ran"), "Done."]
    said = output_of(["env", "MASKED=keys", *image.command(["wakeful", "say", "Run it again."])])
    asked = "touch /data/ran" in (output_of(image.command(["wakeful", "approvals"])) or "")
    ran = (image.root / "data/ran").exists()
    expect(said and asked and not ran, "with a masked /proc, a command waits for approval")


def use(image: Image, model: Model, home: Path) -> None:
    model.script = [call("shell", command="echo $((6 * 7))-$(ls /data/state.db 2>&1)"), "Done."]
    reply = output_of(image.command(["wakeful", "say", "Run it."]))
    expect("Done." in (reply or ""), "a message is answered")
    result = model.requests[-1].last
    expect(re.search("42-.*No such file", result), f"the sandbox hides the store: {result!r}")
    model.script = [call("manual", words="run in Docker"), "Done."]
    output_of(image.command(["wakeful", "say", "Look it up."]))
    expect("docker run" in model.requests[-1].last, "the agent has its manual")
    expect(b"<html" in from_the_host(image, "/"), "the dashboard answers the host")
    token = re.search(r"WAKEFUL_TOKEN=['\"]?([\w-]+)", (home / ".env").read_text())[1]
    event = json.dumps({"type": "trial", "level": "log"}).encode()
    expect(from_the_host(image, "/v1/events", token, event), "the API takes an event from the host")


def main() -> None:
    if os.geteuid() or not shutil.which("mmdebstrap"):
        sys.exit("This needs root and mmdebstrap: apt install mmdebstrap")
    with tempfile.TemporaryDirectory() as folder:
        # apt downloads as a user of its own, who must be able to get in.
        os.chmod(folder, 0o755)
        try_out(build(Path(folder) / "root", dict(pair.split("=", 1) for pair in sys.argv[1:])))


if __name__ == "__main__":
    main()
