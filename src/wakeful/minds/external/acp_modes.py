"""Finds the mode in which an ACP agent asks before it acts, and so leaves the answer to Wakeful."""

from dataclasses import dataclass

from wakeful.minds.external.driver import Json

_ASKING = ("ask", "default", "manual", "approve", "read-only")
# Cursor asks in its mode `agent`. Its `ask` only answers questions, and could do no work.
_CURSORS_MODES = {"agent", "plan", "ask"}
_PLANNING = ("plan", "architect")


@dataclass(frozen=True)
class AskingMode:
    id: str
    option: str | None
    """The configuration option that selects it, if the agent has one."""

    def request(self, session_id: str) -> tuple[str, Json]:
        """Returns the method and the parameters that select it."""
        if self.option is None:
            return "session/set_mode", {"sessionId": session_id, "modeId": self.id}
        params = {"sessionId": session_id, "configId": self.option, "value": self.id}
        return "session/set_config_option", params

    def is_left_by(self, update: Json) -> bool:
        """Says whether an update reports a mode in which the agent may act without asking."""
        reported = [update.get("currentModeId")]
        reported += [one.get("currentValue") for one in _mode_options(update)]
        return any(mode not in (None, self.id, *_ASKING, *_PLANNING) for mode in reported)


def asking_mode(made: Json) -> AskingMode | None:
    """Reads the answer to `session/new`. The protocol prefers its options to its older modes."""
    for option in _mode_options(made):
        values = [one.get("value") for o in option["options"] for one in o.get("options", [o])]
        if mode := _asking(values):
            return AskingMode(mode, option["id"])
    modes = (made.get("modes") or {}).get("availableModes") or []
    mode = _asking([one["id"] for one in modes])
    return AskingMode(mode, None) if mode else None


def _mode_options(message: Json) -> list[Json]:
    options = message.get("configOptions") or []
    selectors = [one for one in options if one.get("type") == "select"]
    return [one for one in selectors if "mode" in (one.get("category"), one.get("id"))]


def _asking(modes: list[str]) -> str | None:
    if set(modes) == _CURSORS_MODES:
        return "agent"
    return next((mode for mode in _ASKING if mode in modes), None)
