"""Names the duties of a fleet: the things that one worker at a time must do.

An agent's duty has the agent's name. The others have a colon, which no agent's name can have.
"""

HOUSEKEEPING = "home:housekeeping"
CALENDARS = "calendars:"


def is_agent(duty: str) -> bool:
    return ":" not in duty


def of_listener(kind: str, account: str) -> str:
    return f"listener:{kind}:{account}"


def of_calendars(agent: str) -> str:
    return f"{CALENDARS}{agent}"
