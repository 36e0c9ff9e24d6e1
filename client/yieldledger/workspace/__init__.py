"""A workspace: founding, opening and showing one."""

from yieldledger.workspace.home import AUTHORITY_CERTIFICATE, HOME, Config, Workspace

__all__ = ["AUTHORITY_CERTIFICATE", "HOME", "Config", "Workspace"]
