"""Finds what other packages add through entry points."""

from typing import Any

from wakeful.domain.errors import BadInput

CHANNELS, MINDS = "wakeful.channels", "wakeful.minds"


def load(group: str, name: str) -> Any:
    from importlib.metadata import entry_points

    found = entry_points(group=group)
    if name not in found.names:
        installed = ", ".join(sorted(found.names)) or "none"
        raise BadInput(
            f"no installed package has the entry point {name} in {group} (there are: {installed}); "
            "install it beside Wakeful"
        )
    try:
        return found[name].load()
    except Exception as error:
        raise BadInput(f"the plugin {name} cannot be loaded: {error!r}") from error
