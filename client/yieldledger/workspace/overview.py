"""What a workspace is, and what its ledger holds."""

from dataclasses import dataclass
from pathlib import Path

from yieldledger.ledger.config import EmbeddedConfig
from yieldledger.ledger.identity import fingerprint
from yieldledger.ledger.members import Member
from yieldledger.workspace.home import Workspace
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
    checkpoint: str


def status(workspace: Workspace | None = None) -> Status:
    workspace = workspace or Workspace.open()
    view, config = workspace.ledger.view(), workspace.config.ledger
    return Status(
        home=workspace.home,
        org=workspace.org,
        signing_key=fingerprint(workspace.identity().certificate),
        ledger="embedded" if isinstance(config, EmbeddedConfig) else f"Fabric, {config.channel}",
        members=workspace.ledger.members(view),
        datasets={entry.subject: entry.body.number for entry in view.heads(Version)},
        models={entry.subject: entry.body.hash for entry in view.heads(Model)},
        checkpoint=str(view.checkpoint),
    )
