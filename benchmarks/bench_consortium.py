"""A consortium on separate hosts: the administrators' guide, slow links and seeded faults.

Needs Linux, root, Fabric, SeaweedFS's `weed`, and Debian's nftables, vde-switch and vde-wirefilter.
FAULTS in the environment shortens the run. It fails on any miss.
"""

import json
import os
import random
import re
import shutil
import signal
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import cycle, pairwise
from pathlib import Path

import polars as pl
from s3fs import S3FileSystem

from benchmarks.harness import HERE, PYTHON, print_table
from benchmarks.namespaces import HUB, ISOLATED, TOOLS, Bridge, shell
from tests.network.guide import HOSTS, Administrators, Host, kernel_settings, sections
from yieldledger_network import processes

FAULTS = int(os.environ.get("FAULTS", 50))
SEED = 2027
FOUNDERS = ("statistics", "weather", "research")
ZONES = 45
CARRY_ON_SECONDS, CATCH_UP_SECONDS, SEASON_SECONDS = 30, 120, 10
DELAY_MS, LOSS_PERCENT = 150, 1
"""Each way, between any two hosts."""
SLOW_ROUNDS = 3
LONG_CUT_SECONDS = 70
"""Past the times at which the others give their connections up, and try new ones."""

misses: list[str] = []


def main(scratch: Path) -> None:
    if os.geteuid() or not all(map(shutil.which, (*TOOLS, "weed"))):
        print(f"\nSkipped. {__doc__}")
        if "consortium" in sys.argv:
            sys.exit(1)
        return
    direct = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
    inside = [*ISOLATED, PYTHON, "-m", __name__, scratch]
    if subprocess.run(inside, cwd=HERE.parent, env=direct).returncode:
        sys.exit("The consortium benchmark failed.")


@dataclass
class Founder:
    """An institution that certifies one synthetic season after another."""

    name: str
    host: Host
    seasons: list[pl.DataFrame] = field(default_factory=list)
    acknowledged: bool = True
    seconds: list[float] = field(default_factory=list)
    """What each acknowledged command took."""

    def certify(self) -> bool:
        """Certify the next season, or as the manual says, repeat a command that failed."""
        if self.acknowledged:
            self.seasons.append(season(1900 + len(self.seasons)))
            self.seasons[-1].write_csv(self.host.folder / "season.csv")
        start = time.monotonic()
        done = self.host.run("exec yieldledger certify season.csv --dataset seasons")
        self.acknowledged = done.returncode == 0
        if self.acknowledged:
            self.seconds.append(time.monotonic() - start)
        if done.returncode not in (0, 3, -signal.SIGKILL):
            misses.append(f"{self.name} exited with {done.returncode}: {done.stderr}")
        return self.acknowledged

    def insist(self) -> float:
        """Return the time at which a season is acknowledged."""
        if not processes.wait(self.certify, CATCH_UP_SECONDS):
            sys.exit(f"{self.name} never certified its season.")
        return time.monotonic()

    def leads(self) -> bool:
        log = processes.log_of(self.host.folder / f"fabric/nodes/{self.name}-orderer").read_text()
        changes = re.findall(r"Raft leader changed: \d+ -> (\d+) .*node=(\d+)", log)
        return changes[-1][0] == changes[-1][1]

    def is_whole(self) -> bool:
        """Whether the ledger holds each season once, with the values that were sent."""
        self.host.succeed("yieldledger fetch --dataset seasons --out all.csv")
        held = pl.read_csv(self.host.folder / "all.csv").sort("year", "zone")
        versions = self.status()["datasets"][f"{self.name}/seasons"]
        return versions == len(self.seasons) and held.equals(pl.concat(self.seasons))

    def status(self) -> dict:
        return json.loads(self.host.succeed("yieldledger status --json"))


def season(year: int) -> pl.DataFrame:
    draw = random.Random(year)
    rows = [(f"zone {n:02}", year, round(draw.uniform(0.7, 0.9), 3)) for n in range(ZONES)]
    return pl.DataFrame(rows, ["zone", "year", "yield_t_ha"], orient="row")


def measure(scratch: Path) -> None:
    bridge = Bridge(scratch, HOSTS)
    shared = start_store(scratch / "s3", bridge.addresses[HUB])
    hosts = {
        name: Host(
            scratch / name,
            shared | {"ORG": org, "HOST": f"{name}.example", "STORE": f"s3://{org}"},
            bridge.entry(name),
        )
        for name, org in HOSTS.items()
    }
    for host in hosts.values():
        host.succeed(f"sysctl {' '.join(kernel_settings())}")
    administrators, guide = Administrators(hosts), list(sections().items())
    founders = [Founder(name, hosts[name]) for name in FOUNDERS]
    later = [heading for heading, _ in guide].index("Admit a member")

    header = "section", "seconds", "load"
    print_table("The guide, on three hosts", header, follow(administrators, guide[:later]))
    header = "fault", "times", "others carry on: median, worst", "catches up: median, worst", "load"
    print_table(f"{FAULTS} seeded faults", header, faults(bridge, founders))
    check_ledger(founders)
    header = "cut off", "seasons", "longest wait", "load"
    print_table(f"Cut off for {LONG_CUT_SECONDS} s", header, long_cuts(bridge, founders))
    header = "round trip", "seasons", "median", "worst", "load"
    title = f"Certifying under {DELAY_MS} ms of delay and {LOSS_PERCENT}% loss, each way"
    print_table(title, header, slow_links(bridge, founders))
    check_ledger(founders)
    header = "section", "seconds", "load"
    print_table("The rest of the guide", header, follow(administrators, guide[later:]))
    crossed = administrators.crossed_keys()
    expect(not crossed, f"Private keys crossed between organisations: {crossed}")
    print("\n" + "\n".join(misses or ["Nothing was lost or doubled, and no key changed hands."]))
    sys.exit(bool(misses))


def check_ledger(founders: list[Founder]) -> None:
    whole = [founder.name for founder in founders if founder.is_whole()]
    expect(len(whole) == len(founders), f"Only {whole} have each acknowledged season just once.")
    expect(len({f.status()["checkpoint"] for f in founders}) == 1, "The checkpoints differ.")
    count = sum(len(founder.seasons) for founder in founders)
    print(f"\n{count} seasons acknowledged. Each is there once at: {', '.join(whole)}.", flush=True)


def start_store(folder: Path, address: str) -> dict[str, str]:
    """Start an S3 server with a bucket for each member, and return how the hosts reach it."""
    folder.mkdir()
    # SeaweedFS names sockets in /tmp after its ports, and other namespaces share that folder.
    first = 1024 + 4 * random.SystemRandom().randrange(1400)
    ports = {part: first + n for n, part in enumerate(("master", "volume", "filer", "s3"))}
    options = " ".join(f"-{part}.port={port}" for part, port in ports.items())
    user = {"name": "dummy", "credentials": [{"accessKey": "dummy", "secretKey": "dummy"}]}
    (folder / "s3.json").write_text(json.dumps({"identities": [user | {"actions": ["Admin"]}]}))
    shell(
        f"cd {folder}; setsid -f weed server -s3 -s3.config=s3.json -dir=. -ip={address}"
        f" {options} -master.volumeSizeLimitMB=16 -volume.max=100 -master.telemetry=false"
        " -s3.port.iceberg=0 -filer.localSocket=filer.sock -s3.localSocket=s3.sock >log 2>&1"
    )
    processes.wait(lambda: processes.is_listening(address, ports["s3"]), 120)
    url = f"http://{address}:{ports['s3']}"
    server = S3FileSystem(key="dummy", secret="dummy", endpoint_url=url)
    for org in set(HOSTS.values()):
        server.makedirs(org, exist_ok=True)
    return {
        "AWS_ENDPOINT_URL": url,
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_EC2_METADATA_DISABLED": "true",
        "YIELDLEDGER_FABRIC_LOGGING": "warning:grpc=error:orderer.consensus=info",
        "YIELDLEDGER_PASSPHRASE": "only for this benchmark",
    }


def follow(administrators: Administrators, guide: list) -> Iterator[list[str]]:
    for heading, blocks in guide:
        start = time.monotonic()
        for block in blocks:
            administrators.follow(block)
        yield [heading, f"{time.monotonic() - start:.1f}", load()]


def slow_links(bridge: Bridge, founders: list[Founder]) -> Iterator[list[object]]:
    for founder in founders:
        bridge.delay(founder.name, DELAY_MS / 2)
        bridge.drop(founder.name, LOSS_PERCENT)
    await_health(founders[0])
    trip = round_trip(founders[0], founders[1])
    slowed = trip >= 2 * DELAY_MS - 4  # Each of four delays is timed to the millisecond.
    expect(slowed, f"The links weren't slowed: a round trip took {trip:.0f} ms.")
    seconds = []
    for founder in founders * SLOW_ROUNDS:
        start = time.monotonic()
        seconds.append(founder.insist() - start)
    expect(max(seconds) <= SEASON_SECONDS, f"On slow links a season took {max(seconds):.1f} s.")
    middle = statistics.median(seconds)
    yield [f"{trip:.0f} ms", len(seconds), f"{middle:.1f} s", f"{max(seconds):.1f} s", load()]
    for founder in founders:
        bridge.restore(founder.name)
    await_health(founders[0])


def round_trip(source: Founder, target: Founder) -> float:
    """Return the least of a few times to connect, in milliseconds."""
    connect = f"socket.create_connection(('{target.name}.example', 7051)).close()"
    timing = f"min(timeit.repeat(lambda: {connect}, number=1))"
    return 1000 * float(source.host.succeed(f'python -c "import socket, timeit; print({timing})"'))


def faults(bridge: Bridge, founders: list[Founder]) -> Iterator[list[object]]:
    draw, results = random.Random(SEED), defaultdict(list)
    for founder in founders:
        founder.insist()
    for number in range(FAULTS):
        how, leading = ("cut off", "killed")[number % 2], number % 4 < 2
        victim = draw.choice([founder for founder in founders if founder.leads() == leading])
        carried_on, caught_up = fault(bridge, founders, victim, how, draw.random())
        name = f"{'leader' if leading else 'follower'} {how}"
        results[name].append((carried_on, caught_up, os.getloadavg()[0]))
        expect(carried_on <= CARRY_ON_SECONDS, f"Fault {number}, {name}: {carried_on:.1f} s.")
        print(f"{number} {name}: {carried_on:.1f} s, {caught_up:.1f} s, {load()}", file=sys.stderr)
    for name, found in sorted(results.items()):
        *times, loads = zip(*found, strict=True)
        cells = (f"{statistics.median(each):.1f} s, {max(each):.1f} s" for each in times)
        yield [name, len(found), *cells, f"{statistics.median(loads):.1f}"]


def fault(
    bridge: Bridge, founders: list[Founder], victim: Founder, how: str, moment: float
) -> tuple[float, float]:
    """Strike while all three certify, at a `moment` between the commands' start and their end.

    Return the seconds until both others have certified a season that they began after the fault,
    and those from the repair until the victim is current and has certified too.
    """
    others = [founder for founder in founders if founder is not victim]
    usual = min(seconds for founder in founders for seconds in founder.seconds[-3:])
    with ThreadPoolExecutor() as pool:
        in_flight = {founder.name: pool.submit(founder.certify) for founder in founders}
        time.sleep(usual * (0.6 + moment))  # Three at once take longer than the quickest did.
        if how == "killed":
            shell(f"ip netns pids {victim.name} | xargs kill -KILL 2>/dev/null || true")
        else:
            bridge.drop(victim.name, 100, 100)
        struck = time.monotonic()

        def carry_on(founder: Founder) -> float:
            if not in_flight[founder.name].result():
                founder.insist()
            return founder.insist()

        carried_on = max(pool.map(carry_on, others)) - struck
        repaired = time.monotonic()
        if how == "killed":
            victim.host.succeed("yieldledger node up")
        else:
            bridge.drop(victim.name, 0)
        if not in_flight[victim.name].result():
            victim.insist()
    await_health(victim)
    return carried_on, time.monotonic() - repaired


def long_cuts(bridge: Bridge, founders: list[Founder]) -> Iterator[list[object]]:
    for name, leading in (("leader", True), ("follower", False)):
        victim = next(founder for founder in founders if founder.leads() == leading)
        others = cycle(founder for founder in founders if founder is not victim)
        bridge.drop(victim.name, 100, 100)
        times = [time.monotonic()]
        while times[-1] - times[0] < LONG_CUT_SECONDS:
            times.append(next(others).insist())
        bridge.drop(victim.name, 0)
        await_health(victim)
        longest = max(later - earlier for earlier, later in pairwise(times))
        expect(longest <= CARRY_ON_SECONDS, f"Without the {name}, a season took {longest:.1f} s.")
        yield [name, len(times) - 1, f"{longest:.1f} s", load()]


def await_health(founder: Founder) -> None:
    def is_well() -> bool:
        return founder.host.run("yieldledger doctor").returncode == 0

    if not processes.wait(is_well, CATCH_UP_SECONDS):
        founder.host.succeed("yieldledger doctor")


def expect(condition: bool, miss: str) -> None:
    if not condition:
        misses.append(f"MISS: {miss}")


def load() -> str:
    return f"{os.getloadavg()[0]:.1f}"


if __name__ == "__main__":
    # The first process of a namespace ignores signals by default, and takes the rest with it.
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, lambda *_: os._exit(1))
    measure(Path(sys.argv[1]))
