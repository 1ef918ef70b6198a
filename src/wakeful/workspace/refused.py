"""Keeps a standing file out of briefings while its text makes the provider fail every request."""

from wakeful.domain.spans import DAY
from wakeful.store import keys
from wakeful.store.transaction import Tx
from wakeful.workspace import files
from wakeful.workspace.places import Workspace


def leave_out(tx: Tx, workspace: Workspace, name: str) -> bool:
    """Leaves a file out until it changes. Says whether that is news to the owner.

    It gets another try after a day too, since the fault may be one that the provider mends.
    """
    known, version = tx.state.get(keys.REFUSED_FILES), _version(workspace, name)
    tx.state.set(keys.REFUSED_FILES, {**known, name: keys.Refused(version, tx.now + DAY)})
    return name not in known or known[name].version != version


def is_left_out(tx: Tx, workspace: Workspace, name: str) -> bool:
    found = tx.state.get(keys.REFUSED_FILES).get(name)
    return found is not None and tx.now < found.until and found.version == _version(workspace, name)


def _version(workspace: Workspace, name: str) -> str:
    return str(files.signature(f"{workspace.root}/{name}"))
