"""A workspace: founding, opening and showing one."""

from yieldledger.workspace.config import HOME, Config
from yieldledger.workspace.home import AUTHORITY_CERTIFICATE, Workspace

__all__ = ["AUTHORITY_CERTIFICATE", "HOME", "Config", "Workspace"]
