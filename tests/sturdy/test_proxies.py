"""Every way out, with a proxy on loopback that alone knows the names under .test."""

import asyncio
import os
import select
import socket
import socketserver
import ssl
import threading
from base64 import b64encode
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import httpx2
import pytest
import trustme

from tests.support import channels
from tests.support.process import free_port, until
from wakeful.domain.errors import BadInput
from wakeful.plumbing import proxy, routed
from wakeful.plumbing.web import Web
from wakeful.sandbox import gate

PUBLIC = "93.184.215.14"
LOGIN = "me:p%40ss-made-up"


class Relay(socketserver.StreamRequestHandler):
    """Speaks SOCKS5 and HTTP. Whatever host it is asked for, it connects to loopback."""

    rbufsize = 0

    def handle(self):
        first = self.rfile.read(1)
        with suppress(OSError):
            if first:
                self._socks() if first == b"\5" else self._http(first)

    def _counted(self):
        return self.rfile.read(self.rfile.read(1)[0])

    def _socks(self):
        if 2 not in self._counted():
            return self.wfile.write(b"\5\xff")
        self.wfile.write(b"\5\2")
        self.rfile.read(1)
        if (self._counted(), self._counted()) != (b"me", b"p@ss-made-up"):
            return self.wfile.write(b"\1\1")
        self.wfile.write(b"\1\0")
        by_name = self.rfile.read(4)[3] == 3
        host = self._counted().decode() if by_name else socket.inet_ntoa(self.rfile.read(4))
        return self._join(host, int.from_bytes(self.rfile.read(2)), b"\5\0\0\1" + bytes(6), b"")

    def _http(self, head):
        while not head.endswith(b"\r\n\r\n"):
            head += self.rfile.readline()
        if b64encode(b"me:p@ss-made-up") not in head:
            return self.wfile.write(b"HTTP/1.1 407 No\r\ncontent-length: 0\r\n\r\n")
        method, target, _ = head.decode().split(" ", 2)
        if method == "CONNECT":
            url = urlsplit(f"//{target}")
            return self._join(url.hostname, url.port, b"HTTP/1.1 200 OK\r\n\r\n", b"")
        url = urlsplit(target)
        head = head.replace(f"http://{url.netloc}".encode(), b"", 1)
        if b"upgrade" not in head.lower():
            head = head.replace(b"Connection: keep-alive\r\n", b"")
            head = head[:-2] + b"Connection: close\r\n\r\n"
        return self._join(url.hostname, url.port, b"", head)

    def _join(self, host, port, answer, head):
        self.server.hosts.append(host)
        with socket.create_connection(("127.0.0.1", port)) as far:
            self.wfile.write(answer)
            far.sendall(head)
            while True:
                one = select.select([self.request, far], [], [])[0][0]
                if not (data := one.recv(65536)):
                    return
                (self.request if one is far else far).sendall(data)


class Page(BaseHTTPRequestHandler):
    def do_GET(self):
        target = self.path.partition("?to=")[2]
        self.send_response(302 if target else 200)
        self.send_header("Location", target)
        self.end_headers()
        self.wfile.write(self.headers["Host"].partition(":")[0].encode())

    def log_message(self, *_):
        pass


def serving(server):
    server.daemon_threads, server.port = True, server.server_address[1]
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def relay():
    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay)
    server.hosts, server.at = [], f"{LOGIN}@127.0.0.1:{server.server_address[1]}"
    yield from serving(server)


@pytest.fixture
def page():
    yield from serving(ThreadingHTTPServer(("127.0.0.1", 0), Page))


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    """Starts without proxies, restores what `adopt` changes, and lets no name be looked up."""
    for name in proxy.VARIABLES:
        monkeypatch.setenv(name, "")
        monkeypatch.delenv(name)
    real = socket.getaddrinfo

    def numeric(host, port, family=0, type=0, proto=0, flags=0):
        return real(host, port, family, type, proto, flags | socket.AI_NUMERICHOST)

    monkeypatch.setattr(socket, "getaddrinfo", numeric)


def get(url):
    async def once():
        async with routed.client() as client:
            return (await client.get(url)).text

    return asyncio.run(once())


def fetch(url, hosts=(), address=None):
    async def resolve(_):
        return [address]

    return asyncio.run((Web(resolve) if address else Web()).get(url, hosts, 10)).text


@pytest.mark.parametrize(
    ("variable", "scheme"),
    [
        ("ALL_PROXY", "socks5://"),
        ("all_proxy", "socks5h://"),
        ("ALL_PROXY", "socks://"),
        ("HTTP_PROXY", "http://"),
        ("http_proxy", ""),
    ],
)
def test_a_proxy_carries_all_but_loopback(monkeypatch, relay, page, variable, scheme):
    monkeypatch.setenv(variable, scheme + relay.at)
    monkeypatch.setenv("NO_PROXY", "[, ::/x;<local>,*.,:99999")
    for read in (get, lambda url: fetch(url, ["127.0.0.1"])):
        assert read(f"http://127.0.0.1:{page.port}/") == "127.0.0.1"
        assert read(f"http://shop.test:{page.port}/") == "shop.test"
    assert relay.hosts == ["shop.test"] * 2


@pytest.mark.parametrize(
    ("host", "exempt", "direct"),
    [
        *((one, "", True) for one in ("LOCALHOST.", "a.localhost", "127.1", "::1", "0.0.0.0")),
        ("::ffff:127.0.0.2", "", True),
        ("a.shop.test", "x, .shop.test", True),
        ("shop.test", "*.shop.test", True),
        ("shop.test", "https://shop.test:443/", True),
        ("shop.test", "shop.test:80", False),
        ("workshop.test", "shop.test", False),
        ("10.1.2.3", "10.0.0.0/8", True),
        ("10.1.2.3", "10.*", True),
        ("10.1.2.3", "2.3 fd00::/8", False),
        ("fd00::1", "[fd00::1]:443", True),
        ("shop.test", "a,*", True),
    ],
)
def test_which_hosts_pass_the_proxy_by(monkeypatch, host, exempt, direct):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.test:3128")
    monkeypatch.setenv("no_proxy", exempt)
    assert (proxy.for_host(host, 443) is None) == direct


@pytest.mark.parametrize(
    "value", ["socks4://me:hunter2@a:1", "http://", "http://[", "a:b", "http://me:12/hunter2@a"]
)
def test_an_unusable_proxy_is_explained_and_not_passed_by(monkeypatch, value):
    monkeypatch.setenv("ALL_PROXY", value)
    for read, kind in ((get, httpx2.ConnectError), (fetch, BadInput)):
        with pytest.raises(kind, match=r"ALL_PROXY .* write it as") as error:
            read("http://shop.test/")
        assert "hunter2" not in str(error.value)


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_a_proxy_that_refuses_counts_as_nothing_sent(monkeypatch, relay, scheme):
    monkeypatch.setenv("ALL_PROXY", f"{scheme}://me:wrong@127.0.0.1:{relay.port}")
    with pytest.raises(httpx2.ConnectError):
        get("https://shop.test/")
    with pytest.raises(BadInput, match=rf"through the proxy {scheme}://127\.0\.0\.1:"):
        fetch("https://shop.test/")


@pytest.mark.parametrize(
    "host",
    ["127.0.0.1", "127.0.0.1.", "2130706433", "localhost", "nas", "nas.lan", "10-0-0-1.a.test"],
)
def test_the_address_guard_holds_behind_a_proxy(monkeypatch, relay, page, host):
    monkeypatch.setenv("ALL_PROXY", f"socks5h://{relay.at}")
    with pytest.raises(BadInput, match=r"private|not found"):
        fetch(f"http://shop.test:{page.port}/?to=http://{host}:{page.port}/")
    assert relay.hosts == ["shop.test"]


def test_a_name_that_resolves_here_is_judged_by_its_address(monkeypatch, relay, page):
    monkeypatch.setenv("ALL_PROXY", f"socks5://{relay.at}")
    url = f"http://shop.test:{page.port}/"
    with pytest.raises(BadInput, match="private"):
        fetch(url, address="127.0.0.1")
    assert fetch(url, ["shop.test"], "127.0.0.1") == fetch(url, address=PUBLIC) == "shop.test"
    assert relay.hosts == [PUBLIC]


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_certificates_are_checked_through_a_proxy(monkeypatch, tmp_path, relay, page, scheme):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("shop.test").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    accept = page.get_request
    page.get_request = lambda: (tls.wrap_socket(accept()[0], server_side=True), ("", 0))
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    monkeypatch.setenv("HTTPS_PROXY", f"{scheme}://{relay.at}")
    assert fetch(f"https://shop.test:{page.port}/", address=PUBLIC) == "shop.test"
    with pytest.raises(BadInput, match="certificate"):
        fetch(f"https://other.test:{page.port}/")


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_the_gate_tunnels_through_a_proxy(monkeypatch, tmp_path, relay, page, scheme):
    monkeypatch.setenv("HTTPS_PROXY", f"{scheme}://{relay.at}")
    host = f"shop.test:{page.port}"

    async def tunnel():
        async with gate.opened(tmp_path, None, [host]) as entry:
            reader, writer = await asyncio.open_connection("127.0.0.1", entry.port)
            head = f"CONNECT {host} HTTP/1.1\r\nHost: a\r\nx-api-key: {entry.token}\r\n\r\n"
            writer.write(head.encode())
            await reader.readuntil(b"\r\n\r\n")
            writer.write(b"GET / HTTP/1.0\r\nHost: inside\r\n\r\n")
            answer = await reader.read()
            writer.close()
            return answer

    assert asyncio.run(tunnel()).endswith(b"inside")
    assert relay.hosts == ["shop.test"]


def test_a_proxy_in_the_env_file_is_used_and_other_programs_spare_loopback():
    proxy.adopt({"ALL_PROXY": "socks://proxy.test", "NO_PROXY": "nas"}.get)
    assert proxy.for_host("shop.test", 443).url == "socks5h://proxy.test:1080"
    assert os.environ["no_proxy"].startswith("nas,localhost,127.0.0.1,::1")


@pytest.mark.slow
@pytest.mark.parametrize("scheme", ["http", "socks5"])
@pytest.mark.parametrize("name", ["slack", "discord"])
@pytest.mark.parametrize("host", ["chat.test", "127.0.0.1"])
def test_slack_and_discord_talk_through_a_proxy(
    world, service, monkeypatch, relay, name, scheme, host
):
    for variable in ("HTTP_PROXY", "HTTPS_PROXY"):
        monkeypatch.setenv(variable, f"{scheme}://{relay.at}")
    chat = service(name)
    chat.url = chat.url.replace("127.0.0.1", host)
    chat.settings[name]["api_url"] = f"{chat.url}/api"
    channels.begin(world, chat)
    chat.tell("hi")
    channels.wait(world, chat, lambda: chat.texts)
    assert set(relay.hosts) == {host} - {"127.0.0.1"}


@pytest.mark.slow
def test_the_daemon_and_doctor_work_behind_socks(site, relay):
    site.env["ALL_PROXY"] = f"socks5://{relay.at}"
    site.configure(telegram={"api_url": site.url.replace("127.0.0.1", "chat.test")}).start()
    site.telegram.write("hi")
    until(lambda: site.telegram.texts)
    assert site.model.requests and set(relay.hosts) == {"chat.test"}
    site.kill()
    for value, words in [
        ("ftp://a", "not supported"),
        (f"127.0.0.1:{free_port()}", "does not accept connections"),
    ]:
        site.env["ALL_PROXY"] = value
        assert words in site.run("doctor", code=1).stdout
