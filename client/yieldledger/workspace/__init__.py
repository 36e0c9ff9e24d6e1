"""A workspace: opening one, and founding, showing, backing up and restoring it."""

from yieldledger.workspace.home import AUTHORITY_CERTIFICATE, HOME, Config, Workspace

__all__ = ["AUTHORITY_CERTIFICATE", "HOME", "Config", "Workspace"]
