"""Hosts made of network namespaces, on one bridge whose links can be cut, slowed and made lossy.

Use it only under `ISOLATED`: nothing then has a route out, and all of it ends with the process.
"""

import subprocess
from collections.abc import Iterable
from pathlib import Path

ISOLATED = ("unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc")
TOOLS = ("unshare", "ip", "nft", "vde_switch", "wirefilter")
HUB = "hub"
"""The namespace of the bridge, and of this process."""


def shell(script: str) -> None:
    subprocess.run(["sh", "-ec", script], stdin=subprocess.DEVNULL, check=True)


class Bridge:
    """Each host is known to the others as `NAME.example`."""

    def __init__(self, scratch: Path, hosts: Iterable[str]) -> None:
        self._scratch = scratch
        numbers = {name: number for number, name in enumerate([HUB, *hosts], 1)}
        self.addresses = {name: f"10.77.0.{number}" for name, number in numbers.items()}
        cards = {name: f"02:00:00:00:00:{number:02x}" for name, number in numbers.items()}
        names = (f"{address} {name}.example\n" for name, address in self.addresses.items())
        (scratch / "hosts").write_text("".join(["127.0.0.1 localhost\n", *names]))
        (scratch / "resolv.conf").write_text("nameserver 127.0.0.1\n")
        shell(f"""
            mount --bind {scratch}/hosts /etc/hosts
            mount --bind {scratch}/resolv.conf /etc/resolv.conf
            mount -t tmpfs none /run
            ip link set lo up
            ip link add hub address {cards[HUB]} up type bridge
            ip address add {self.addresses[HUB]}/24 dev hub
        """)
        for name in list(numbers)[1:]:
            shell(f"""
                ip netns add {name}
                ip link add {name} master hub up type veth peer eth0 netns {name}
                ip -n {name} address add {self.addresses[name]}/24 dev eth0
                ip -n {name} link set eth0 address {cards[name]} up
                ip -n {name} link set lo up
            """)
            # A host that fails to answer ARP is soon known to be gone. A distant one never is.
            for other in numbers.keys() - {name}:
                shell(
                    f"ip -n {name} neigh add {self.addresses[other]} lladdr {cards[other]} dev eth0"
                )

    @staticmethod
    def entry(host: str) -> list[str]:
        return ["ip", "netns", "exec", host]

    def drop(self, host: str, arriving: int, leaving: int = 0) -> None:
        """From now on, lose these percentages of a host's packets, in silence."""
        chains = (
            f"chain {hook} {{ type filter hook {hook} priority 0; "
            f"{way} eth0 numgen random mod 100 offset 1 <= {percent} drop; }};"
            for hook, way, percent in (("input", "iif", arriving), ("output", "oif", leaving))
            if percent
        )
        rules = f"flush ruleset; table inet faults {{ {' '.join(chains)} }}"
        subprocess.run([*self.entry(host), "nft", rules], check=True)

    def delay(self, host: str, milliseconds: float) -> None:
        """Delay both directions of a host's link, until `restore`."""
        near, far, own, socket = (
            f"a-{host}",
            f"b-{host}",
            f"c-{host}",
            self._scratch / f"vde-{host}",
        )
        shell(f"""
            exec >{socket}.log 2>&1
            ip link add {own} up type bridge
            ip tuntap add {near} mode tap
            ip tuntap add {far} mode tap
            ip link set {near} master {own} up
            ip link set {far} master hub up
            vde_switch --daemon --hub --tap {near} --sock {socket}
            setsid -f sh -c 'sleep infinity | wirefilter -v {socket}:tap://{far} -d {milliseconds}'
            ip link set {host} master {own}
        """)

    def restore(self, host: str) -> None:
        self.drop(host, 0)
        shell(f"ip link set {host} master hub; ip link set b-{host} nomaster")
