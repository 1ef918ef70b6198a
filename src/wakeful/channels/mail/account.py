"""Connects to one mail account's servers, and only over verified TLS."""

import asyncio
import os
import re
import ssl
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from email.message import EmailMessage
from typing import Any, TypeVar

import aiosmtplib
from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientError, LoginError

from wakeful.channels.channel import ChannelError, Failure, needed
from wakeful.channels.mail import folder
from wakeful.channels.mail.letter import Letter
from wakeful.channels.registry import Supplies
from wakeful.config.channels import InboxSettings
from wakeful.domain.text import one_line
from wakeful.plumbing import shell

T = TypeVar("T")
_SECONDS = 30
_STARTTLS_PORTS = (25, 143, 587, 1025, 1143)
IMAP_ERRORS = (IMAPClientError, OSError, UnicodeError, folder.NotGiven)
_LOGIN_CODES = (530, 534, 535)
# Gmail and Microsoft 365 give a permanent code for a sending limit that ends within a day.
_SENDING_LIMIT = re.compile(r"\b5\.4\.5\b|SubmissionQuotaExceeded")


class Mailbox:
    def __init__(self, settings: InboxSettings, supplies: Supplies) -> None:
        self.settings = settings
        self._supplies = supplies
        self._user = settings.user or settings.address
        self._token = ""

    def _tls(self) -> ssl.SSLContext:
        name = self.settings.ca_file
        try:
            path = name and self._supplies.home.root / os.path.expanduser(name)
            return ssl.create_default_context(cafile=path or None)
        except OSError:
            raise ChannelError(f"ca_file: {name} is not a file of certificates") from None

    async def _secret(self) -> str:
        settings, secrets = self.settings, self._supplies.secrets
        if not settings.token_command:
            return needed(secrets.get(settings.password_env), settings.password_env)
        env = secrets.for_command(os.environ, ())
        ran = await shell.run(settings.token_command, self._supplies.home.root, env, _SECONDS)
        if ran.trouble or len(ran.out.split()) != 1:
            raise ChannelError(
                f"token_command must print one token ({ran.trouble or 'it did not'})"
            )
        self._token = ran.out
        return ran.out

    def said(self, error: BaseException) -> str:
        text = str(error).replace(self._token, "[secret]") if self._token else str(error)
        return one_line(self._supplies.secrets.redact(text), 200) or type(error).__name__

    def _explained(self, error: Exception, kind: str) -> ChannelError:
        said = self.said(error)
        if isinstance(error, LoginError | aiosmtplib.SMTPAuthenticationError):
            if self.settings.token_command:
                fix = "check user and token_command"
            else:
                fix = (
                    f"check user and {self.settings.password_env}; many providers want an app "
                    "password, and Microsoft needs a token_command "
                    "(see docs/guides/mail-microsoft.md)"
                )
            # Providers lock an account that is tried too often.
            return ChannelError(f"{kind} refuses the login ({said}); {fix}", retry_after=120)
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            fix = f"check {kind.lower()}_host, or name your own authority in ca_file"
            return ChannelError(f"the {kind} server's certificate is not trusted; {fix}")
        names = ", ".join(f"{kind.lower()}_{key}" for key in ("host", "port", "tls"))
        return ChannelError(f"{kind} failed ({said}); if that lasts, check {names}")

    async def imap(self, work: Callable[..., T], *arguments: Any) -> T:
        try:
            return await asyncio.to_thread(work, *arguments)
        except IMAP_ERRORS as error:
            raise self._explained(error, "IMAP") from None

    async def open(self) -> Any:
        """Opens a connection with the folder selected read-only, so that no flag changes."""
        return await self.imap(self._open, await self._secret(), self._tls())

    def _open(self, secret: str, tls: ssl.SSLContext) -> Any:
        settings = self.settings
        direct = _direct(settings.imap_tls, settings.imap_port)
        box = IMAPClient(
            settings.imap_host, settings.imap_port, ssl=direct, ssl_context=tls, timeout=_SECONDS
        )
        box.normalise_times = False
        try:
            if not direct:
                box.starttls(tls)
            if settings.token_command:
                box.oauth2_login(self._user, secret)
            elif f"{self._user}{secret}".isascii():
                box.login(self._user, secret)
            else:
                box.plain_login(self._user, secret)
            if not box.folder_exists(settings.folder):
                names = one_line(", ".join(name for _, _, name in box.list_folders()), 300)
                raise ChannelError(
                    f"there is no folder {settings.folder!r}; set folder to one of {names}"
                )
            box.select_folder(settings.folder, readonly=True)
        except BaseException:
            drop(box)
            raise
        return box

    async def once(self, work: Callable[[Any], T]) -> T:
        box = await self.open()
        try:
            return await self.imap(work, box)
        finally:
            drop(box)

    async def newest(
        self, terms: Sequence[str], most: int
    ) -> tuple[int, dict[int, tuple[float, Letter] | None]]:
        """Returns how many mails match, and the time and headers of the newest, by number.

        None stands for a mail that the server cannot fetch.
        """
        found: dict[int, tuple[float, Letter] | None] = {}
        box = await self.open()
        try:
            uids = await self.imap(folder.search, box, terms)
            for uid in reversed(uids[-most:]):
                try:
                    found[uid] = await self.imap(folder.listed, box, uid)
                except ChannelError:
                    found[uid] = None
                    drop(box)
                    box = await self.open()
        finally:
            drop(box)
        return len(uids), found

    @asynccontextmanager
    async def smtp(self) -> AsyncIterator[aiosmtplib.SMTP]:
        settings, secret = self.settings, await self._secret()
        if not settings.smtp_host:
            raise ChannelError("it has no smtp_host", Failure.PERMANENT)
        direct = _direct(settings.smtp_tls, settings.smtp_port)
        server = aiosmtplib.SMTP(
            hostname=settings.smtp_host,
            port=settings.smtp_port,
            local_hostname=settings.address.rpartition("@")[2],
            use_tls=direct,
            start_tls=not direct,
            tls_context=self._tls(),
            timeout=_SECONDS,
        )
        try:
            await server.connect()
            await (server.auth_xoauth2 if settings.token_command else server.login)(
                self._user, secret
            )
            yield server
        except (aiosmtplib.SMTPException, OSError) as error:
            raise self._explained(error, "SMTP") from None
        finally:
            server.close()

    async def send(self, mail: EmailMessage, to: str) -> None:
        async with self.smtp() as server:
            try:
                await server.sendmail(self.settings.address, [to], bytes(mail))
            except (aiosmtplib.SMTPResponseException, aiosmtplib.SMTPRecipientsRefused) as error:
                raise self._refusal(getattr(error, "recipients", [error])[0]) from None
            except OSError as error:
                raise ChannelError(
                    f"SMTP gave no answer ({self.said(error)})", Failure.UNKNOWN
                ) from None

    def _refusal(self, error: aiosmtplib.SMTPResponseException) -> ChannelError:
        """Returns a permanent failure only if the same mail would always be refused."""
        text = f"SMTP refused it ({self.said(error)})"
        if _SENDING_LIMIT.search(error.message):
            return ChannelError(text, retry_after=1800)
        if error.code in _LOGIN_CODES:
            return ChannelError(f"{text}; check the login", retry_after=120)
        return ChannelError(text, Failure.PERMANENT if error.code >= 500 else Failure.TRANSIENT)


def _direct(tls: str | None, port: int) -> bool:
    return tls == "direct" if tls else port not in _STARTTLS_PORTS


def drop(box: Any) -> None:
    with suppress(OSError):
        box.shutdown()
