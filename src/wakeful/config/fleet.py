"""Defines the settings of a fleet."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, StrictBool, model_validator

from wakeful.config.fields import Table, Variable, Within


def _address(text: str) -> str:
    if not re.fullmatch(r"(\[[0-9a-fA-F:]+\]|[\w.-]+):\d{1,5}", text):
        raise ValueError('needs a host and a port, as in "127.0.0.1:7233"')
    return text


def _name(text: str) -> str:
    if not re.fullmatch(r"[\w.-]{1,200}", text):
        raise ValueError("needs a name of letters, digits, dots, - and _")
    return text


class FleetSettings(Table):
    temporal: Annotated[str, AfterValidator(_address)]
    """The host and the port of Temporal's frontend."""
    namespace: Annotated[str, AfterValidator(_name)] = "default"
    """The Temporal namespace, which must exist."""
    name: Annotated[str, AfterValidator(_name)] = "wakeful"
    """Starts the names of the workflows and task queues. Fleets in one namespace need their own."""
    api_key_env: Variable | None = None
    """The variable that holds Temporal's API key."""
    tls: StrictBool | None = None
    """Whether to use TLS. By default it is used when a key or a certificate is set."""
    ca_file: str | None = None
    """A PEM file with the authority that signed Temporal's certificate, if the system lacks it."""
    cert_file: str | None = None
    """A PEM file with the workers' own certificate, for a Temporal that asks for one."""
    key_file: str | None = None
    """A PEM file with the private key of `cert_file`."""

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if bool(self.cert_file) != bool(self.key_file):
            missing = "key_file" if self.cert_file else "cert_file"
            raise Within(f"cert_file and key_file go together; add {missing}")
        if self.tls is False and (self.ca_file or self.cert_file):
            raise Within("is off, so the certificates would not be used; remove it", "tls")
        return self

    @property
    def uses_tls(self) -> bool:
        if self.tls is None:
            return bool(self.api_key_env or self.ca_file or self.cert_file)
        return self.tls
