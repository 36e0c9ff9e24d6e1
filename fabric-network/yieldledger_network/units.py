"""The systemd units that start a node's services at boot, and again whenever one ends."""

import os
import sys
from pathlib import Path

from yieldledger.errors import InputError
from yieldledger.storage.files import write_file
from yieldledger_network.node import Node

_TARGET = """\
[Unit]
Description=The yieldledger node of {org}
Wants={services}

[Install]
WantedBy=multi-user.target
"""

_SERVICE = """\
[Unit]
Description=The yieldledger {role} of {org}
PartOf={target}
Wants=network-online.target
After=network-online.target time-sync.target
StartLimitIntervalSec=0

[Service]
User={user}
WorkingDirectory={folder}
Environment={path}
ExecStart={python} -m yieldledger_network {role}
Restart=always
RestartSec=2
LimitNOFILE=65536
NoNewPrivileges=yes
ProtectSystem=strict
ReadWritePaths={writable} /tmp
"""


def write_units(node: Node, out: Path) -> list[Path]:
    """Write a unit for each service, and last the target that stands for them all."""
    if node.settings.local:
        raise InputError("node-is-local")
    if not node.services:
        raise InputError("node-without-services", org=node.org)
    target = f"yieldledger-{node.org}.target"
    programs = dict.fromkeys(str(Path(path).parent) for path in node.programs.paths.values())
    units = {
        f"yieldledger-{service.name}.service": _SERVICE.format(
            role=role,
            org=node.org,
            target=target,
            user=node.home.owner(),
            folder=str(node.workspace_folder).replace("%", "%%"),
            path=_quoted("PATH=" + os.pathsep.join([*programs, os.defpath])),
            python=_quoted(sys.executable),
            writable=_quoted(str(node.home)),
        )
        for role, service in node.services.items()
    }
    units[target] = _TARGET.format(org=node.org, services=" ".join(units))
    for name, text in units.items():
        write_file(out / name, text.encode())
    return [out / name for name in units]


def _quoted(word: str) -> str:
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'
