"""A real Dovecot and a real SMTP server on loopback, under a certificate made for the test."""

import base64
import email
import email.policy
import grp
import logging
import os
import pwd
import shutil
import socket
import ssl
import subprocess
import tempfile
import time
from contextlib import suppress
from email.utils import formatdate, make_msgid
from pathlib import Path

import psutil
import pytest
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult, TLSSetupException
from imapclient import IMAPClient

from tests.support.process import free_port, until

AGENT, OWNER, VIP = "agent@example.org", "owner@example.com", "boss@example.net"
PASSWORD = "made-up-mail-password"
CONFIG = """
base_dir = {dir}/run
state_dir = {dir}/state
log_path = {dir}/log
protocols = imap
listen = 127.0.0.1
ssl_cert = <{dir}/server.pem
ssl_key = <{dir}/server.pem
auth_mechanisms = plain xoauth2
auth_failure_delay = 0
default_internal_user = {user}
default_internal_group = {group}
default_login_user = {user}
first_valid_uid = 1
mail_location = maildir:{dir}/mail
mail_max_userip_connections = 100
{more}
namespace inbox {{
  inbox = yes
  mailbox Entwurf {{
    auto = create
    special_use = \\Drafts
  }}
}}
passdb {{
  driver = static
  args = password={password}
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={dir}/home
}}
service anvil {{
  chroot =
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {plain}
  }}
  inet_listener imaps {{
    port = {port}
  }}
}}
"""


def letter(text, sender="stranger@example.info", *, at=None, passes=True, **headers):
    """As a provider stores it, with its own verdict on top."""
    verdict = (
        f"dmarc={'pass' if passes else 'fail'} (p=NONE) header.from={sender.partition('@')[2]}"
    )
    fields = {
        "Authentication-Results": f"mx.example.org; spf=pass;\r\n {verdict}",
        "From": f"Some One <{sender}>",
        "To": AGENT,
        "Subject": "Hello",
        "Date": formatdate(at),
        "Message-ID": make_msgid(domain="example.com"),
        "Content-Type": "text/plain; charset=utf-8",
    } | {name.replace("_", "-"): value for name, value in headers.items()}
    head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    return f"{head}\r\n".encode() + (text if isinstance(text, bytes) else text.encode())


class Mail:
    name = "mail"
    limit = 10**6

    def __init__(self, clock=time.time, more=""):
        self._program = shutil.which("dovecot", path="/usr/sbin:/usr/local/sbin:/opt/homebrew/sbin")
        if not self._program:
            pytest.skip("this needs Dovecot 2.3: apt install dovecot-imapd")
        self.secrets = {"MAIL_PASSWORD": PASSWORD, "INBOX_PASSWORD": PASSWORD}
        self.sent, self.refusal, self.on_mail = [], None, None
        self.dir = Path(tempfile.mkdtemp(dir="/tmp"))
        self.port, self.plain = free_port(), free_port()
        authority = trustme.CA()
        certificate = authority.issue_cert("127.0.0.1")
        authority.cert_pem.write_to_path(self.dir / "ca.pem")
        certificate.private_key_and_cert_chain_pem.write_to_path(self.dir / "server.pem")
        user = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
        self._as = (
            {} if os.geteuid() else {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
        )
        names = {"user": user.pw_name, "group": grp.getgrgid(user.pw_gid).gr_name}
        ports = {"port": self.port, "plain": self.plain}
        text = CONFIG.format(dir=self.dir, password=PASSWORD, more=more, **names, **ports)
        (self.dir / "dovecot.conf").write_text(text)
        os.chown(self.dir, user.pw_uid, user.pw_gid)
        self._start()
        certificate.configure_cert(tls := ssl.create_default_context(ssl.Purpose.CLIENT_AUTH))
        self._smtp = Controller(
            self,
            hostname="127.0.0.1",
            port=free_port(),
            tls_context=tls,
            require_starttls=True,
            auth_required=True,
            authenticator=lambda *a: AuthResult(
                success=a[-1].password == PASSWORD.encode(), handled=False
            ),
        )
        self._smtp.start()
        self.account = {
            "address": AGENT,
            "imap_host": "127.0.0.1",
            "imap_port": self.port,
            "smtp_host": "127.0.0.1",
            "smtp_port": self._smtp.port,
            "smtp_tls": "starttls",
            "ca_file": str(self.dir / "ca.pem"),
            "authserv_id": "mx.example.org",
            "vips": [VIP],
        }
        self.settings = {"mail": self.account | {"owners": [OWNER]}}

    def _start(self):
        command = [self._program, "-F", "-c", self.dir / "dovecot.conf"]
        self._process = subprocess.Popen(command, env={}, cwd="/", **self._as)

        def listens():
            assert self._process.poll() is None, (self.dir / "log").read_text()
            with socket.socket() as probe:
                return not probe.connect_ex(("127.0.0.1", self.port))

        until(listens)

    async def handle_exception(self, error):
        # A test may kill the daemon in mid-handshake, which is no fault of either side.
        if not isinstance(error, TLSSetupException):
            logging.getLogger(__name__).error("The mail server failed", exc_info=error)
        return "500 Error"

    async def handle_DATA(self, server, session, envelope):
        if self.refusal:
            return self.refusal
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        mail.recipients = envelope.rcpt_tos
        self.sent.append(mail)
        if self.on_mail:
            self.on_mail(mail)
        return "250 OK"

    async def auth_XOAUTH2(self, server, arguments):
        wanted = f"user={AGENT}\1auth=Bearer {PASSWORD}\1\1"
        return AuthResult(success=base64.b64decode(arguments[1]).decode() == wanted, handled=False)

    @property
    def texts(self):
        return [mail.get_body().get_content().replace("\r\n", "\n").strip() for mail in self.sent]

    @property
    def uploads(self):
        return [part.get_content() for mail in self.sent for part in mail.iter_attachments()]

    def tell_with(self, text, name, data):
        file = f'Content-Type: application/x; name="{name}"\r\nContent-Transfer-Encoding: base64'
        body = (
            f"--b\r\n\r\n{text}\r\n--b\r\n{file}\r\n\r\n{base64.b64encode(data).decode()}\r\n--b--"
        )
        self.tell(body, Content_Type="multipart/mixed; boundary=b")

    def box(self, folder="INBOX"):
        box = IMAPClient("127.0.0.1", self.plain, ssl=False)
        box.login(AGENT, PASSWORD)
        box.select_folder(folder, readonly=True)
        return box

    def put(self, raw, **options):
        self._last = raw
        with self.box() as box:
            box.append("INBOX", raw, **options)

    def add(self, text, *arguments, **headers):
        self.put(letter(text, *arguments, **headers))

    def tell(self, text, **headers):
        self.add(text, OWNER, **{"Subject": ""} | headers)

    def repeat(self):
        self.put(self._last)

    def add_malformed(self):
        nested = "".join(
            f"--{n}\r\nContent-Type: multipart/mixed; boundary={n + 1}\r\n\r\n" for n in range(2000)
        )
        self.add(nested, Content_Type="multipart/mixed; boundary=0")

    def drop(self):
        for child in psutil.Process(self._process.pid).children():
            with suppress(psutil.Error):
                if child.name().startswith("imap"):
                    child.kill()

    def fail(self, down=True):
        if not down:
            return self._start()
        children = psutil.Process(self._process.pid).children(recursive=True)
        self._process.kill()
        self._process.wait()
        for child in children:
            with suppress(psutil.Error):
                child.kill()
        return (self.dir / "run/master.pid").unlink()

    def close(self):
        if self._process.poll() is None:
            self.fail()
        self._smtp.stop()
        shutil.rmtree(self.dir, ignore_errors=True)
