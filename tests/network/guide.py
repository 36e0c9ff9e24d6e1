"""Following the administrators' guide, on hosts that share nothing but the files that it sends."""

import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from tests.support import PROGRAM

DOCS = Path(__file__).parents[2] / "docs"
HOSTS = {
    "statistics": "statistics",
    "weather": "weather",
    "research": "research",
    "markets": "markets",
    "spare": "weather",
}
"""Each host of the guide, with its organisation."""


def sections():
    """The guide's shell blocks, under their headings."""
    parts = re.split(r"^## (.*)\n", (DOCS / "administrators.md").read_text(), flags=re.MULTILINE)
    blocks = (re.findall(r"^```sh\n(.*?)^```", text, re.M | re.S) for text in parts[2::2])
    return {heading: found for heading, found in zip(parts[1::2], blocks, strict=True) if found}


def kernel_settings():
    """What the guide has root set on each host."""
    return re.findall(r"net\.ipv4\.\w+=\d+", (DOCS / "administrators.md").read_text())


@dataclass
class Host:
    folder: Path
    environment: dict[str, str]
    entry: list[str] = field(default_factory=list)
    """The command that runs another on this host."""

    def __post_init__(self):
        shutil.copytree(DOCS / "examples", self.folder)

    def run(self, script, typed=""):
        path = {"PATH": f"{PROGRAM.parent}{os.pathsep}{os.environ['PATH']}"}
        return subprocess.run(
            [*self.entry, "bash", "-euo", "pipefail", "-c", script],
            cwd=self.folder,
            env=os.environ | path | self.environment,
            input=typed,
            capture_output=True,
            text=True,
        )

    def succeed(self, script, typed=""):
        done = self.run(script, typed)
        assert done.returncode == 0, f"{self.folder.name}: {script}\n{done.stdout}{done.stderr}"
        return done.stdout


@dataclass
class Administrators:
    hosts: dict[str, Host]
    heard: str = ""
    """The last fingerprint that a proposer read out."""
    sent: dict[str, bytes] = field(default_factory=dict)

    def follow(self, block):
        places, _, files = block.partition("\n")[0].removeprefix("# At ").partition(", with ")
        hosts = [self.hosts[name] for name in _listed(places)]
        for name in _listed(files):
            self._send(name, hosts)
        with ThreadPoolExecutor() as pool:
            said = "".join(pool.map(lambda host: host.succeed(block, self.heard + "\n"), hosts))
        if "--out" in block and (found := re.search(r"proposal's fingerprint.*: (\S+)", said)):
            self.heard = found[1]

    def crossed_keys(self):
        """Name each file that holds a private key of another organisation, or went with one."""
        owners, crossed = {}, [name for name, sent in self.sent.items() if b"PRIVATE KEY" in sent]
        for name, host in self.hosts.items():
            for file in filter(Path.is_file, host.folder.rglob("*")):
                for key in re.findall(
                    rb"BEGIN PRIVATE KEY-----(?:\n|\\n)(.{64})", file.read_bytes()
                ):
                    if owners.setdefault(key, HOSTS[name]) != HOSTS[name]:
                        crossed.append(file)
        assert set(owners.values()) >= {"statistics", "weather", "research"}
        return crossed

    def _send(self, name, hosts):
        copies = (host.folder / name for host in self.hosts.values())
        newest = max(filter(Path.exists, copies), key=lambda file: file.stat().st_mtime_ns)
        self.sent[name] = newest.read_bytes()
        for host in hosts:
            (host.folder / name).write_bytes(self.sent[name])


def _listed(words):
    return [word for word in re.split(", | and ", words) if word]
