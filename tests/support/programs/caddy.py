"""Real Caddy, as a TLS proxy on loopback with a made-up authority."""

import json
import socket
import ssl
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import trustme

from tests.support.process import until

CADDY = Path(__file__).parents[3] / ".tools/caddy/bin/caddy"


def _settings(folder, port, upstream):
    proxy = {"handler": "reverse_proxy", "upstreams": [{"dial": f"127.0.0.1:{upstream}"}]}
    server = {
        "listen": [f"127.0.0.1:{port}"],
        "protocols": ["h1", "h2"],
        "automatic_https": {"disable": True},
        "tls_connection_policies": [{}],
        # It passes on any name, so that Wakeful is the one to refuse it.
        "routes": [{"handle": [proxy]}],
    }
    pem = str(folder / "site.pem")
    tls = {"certificates": {"load_files": [{"certificate": pem, "key": pem}]}}
    return {
        "admin": {"disabled": True, "config": {"persist": False}},
        "apps": {"http": {"servers": {"site": server}}, "tls": tls},
    }


def _listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


@contextmanager
def tls_proxy(folder, name, port, upstream):
    """Serves `name` on a port, and yields a TLS context that trusts only its authority."""
    if not CADDY.exists():
        pytest.skip("`make tools` installs Caddy")
    folder.mkdir()
    authority, trust = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.configure_trust(trust)
    authority.issue_cert(name).private_key_and_cert_chain_pem.write_to_path(folder / "site.pem")
    (folder / "caddy.json").write_text(json.dumps(_settings(folder, port, upstream)))
    with (folder / "log").open("w") as log:
        command = [CADDY, "run", "--config", folder / "caddy.json"]
        process = subprocess.Popen(command, env={"HOME": str(folder)}, stdout=log, stderr=log)
    try:
        until(lambda: process.poll() is not None or _listens(port))
        assert process.poll() is None, (folder / "log").read_text()
        yield trust
    finally:
        process.kill()
        process.wait()
