"""What a workspace is, and what its ledger holds."""

from dataclasses import dataclass
from pathlib import Path

from yieldledger.errors import InputError, UnreachableError
from yieldledger.ledger.config import EmbeddedConfig
from yieldledger.ledger.identity import fingerprint
from yieldledger.ledger.members import Member
from yieldledger.problems import Problem
from yieldledger.workspace.grants import GrantRecord, standing_grants
from yieldledger.workspace.home import Workspace
from yieldledger.workspace.migration import in_the_clear
from yieldledger_chaincode.messages import Model, Version


@dataclass(frozen=True)
class Status:
    home: Path
    org: str
    signing_key: str
    ledger: str
    members: list[Member]
    datasets: dict[str, int]
    """Each dataset's current version."""
    models: dict[str, str]
    """Each model's current hash."""
    grants: list[GrantRecord]
    """Those in force, of every member."""
    in_the_clear: list[str] | None
    """This organisation's private parts of the store that `encrypt` has yet to encrypt."""
    store_problem: Problem | None
    """Why that is unknown."""
    checkpoint: str


def status(workspace: Workspace | None = None) -> Status:
    workspace = workspace or Workspace.open()
    view, config = workspace.ledger.view(), workspace.config.ledger
    try:
        clear, problem = list(in_the_clear(workspace, view)), None
    except (UnreachableError, InputError) as error:
        clear, problem = None, error.problem
    return Status(
        home=workspace.home,
        org=workspace.org,
        signing_key=fingerprint(workspace.identity().certificate),
        ledger="embedded" if isinstance(config, EmbeddedConfig) else f"Fabric, {config.channel}",
        members=workspace.ledger.members(view),
        datasets={entry.subject: entry.body.number for entry in view.heads(Version)},
        models={entry.subject: entry.body.hash for entry in view.heads(Model)},
        grants=standing_grants(view),
        in_the_clear=clear,
        store_problem=problem,
        checkpoint=str(view.checkpoint),
    )
