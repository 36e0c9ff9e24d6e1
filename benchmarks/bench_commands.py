"""Every command and its Python call, on panels of three sizes and on both ledgers.

One script of jobs runs twice for each size and ledger, each time on a new ledger: as commands, and
as calls.
"""

import shlex
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import polars as pl

import yieldledger as yl
from benchmarks.harness import YIELDLEDGER, Timing, called, print_table, timed
from benchmarks.tables import write_panel
from tests.support import commands
from yieldledger.ledger.fabric.gateway.administration import revocation_list
from yieldledger_network import credentials, local
from yieldledger_network.programs import Programs

ZONES = (10, 50, 500)
DATA, DATA_ARGUMENTS = "--dataset panel --target yield_t_ha", "'panel', 'yield_t_ha'"
RECORD, RECORD_ARGUMENTS = "--dataset panel --zone z1 --year 2010", "'panel', 'z1', 2010"
ELSEWHERE = ("outlook", "pull", "start", "serve", "node", "consortium", "doctor", "set-aside")
ELSEWHERE += ("federate",)
"""These need servers, hosts or a damaged store. Most have a benchmark of their own."""


class Job(NamedTuple):
    folder: Path
    command: str
    call: str


Script = Callable[[Path, int], Iterator[Job]]


def main(scratch: Path) -> None:
    done = table("Every command, on the embedded ledger", scratch, on_embedded)
    if Programs.installed():
        done |= table("Every command, on Fabric", scratch, on_fabric)
        missed = {name for name in commands().keys() - done if not name.startswith(ELSEWHERE)}
        assert not missed, f"not timed: {missed}"


def table(title: str, scratch: Path, script: Script) -> set[str]:
    """Print what a script's jobs cost, and return their commands' names."""
    rows, names = defaultdict(list), commands()
    for zones in ZONES:
        for way in (as_command, as_call):
            with tempfile.TemporaryDirectory(dir=scratch) as folder:
                for job in script(Path(folder), zones):
                    [name] = (name for name in names if f"{job.command} ".startswith(f"{name} "))
                    rows[name].append(way(job))
    header = [f"{zones} zones, {way}" for zones in ZONES for way in ("command", "call")]
    print_table(title, ["command", *header], ([f"`{name}`", *row] for name, row in rows.items()))
    return set(rows)


def as_command(job: Job) -> Timing:
    return timed(job.folder, YIELDLEDGER, *shlex.split(job.command))


def as_call(job: Job) -> Timing:
    return called(job.folder, job.call)


def on_embedded(root: Path, zones: int) -> Iterator[Job]:
    (here := root / "statistics").mkdir()
    yield Job(here, "init --org statistics", "yl.init('statistics')")
    yield from season(here, zones)
    yl.init("weather", root / "weather", join=here)
    certificate = "../weather/.yieldledger/authority-certificate.pem"
    yield Job(here, f"member add {certificate}", f"yl.add_member('{certificate}')")
    for verb in ("share", "unshare"):
        yield Job(here, f"{verb} --dataset panel --with weather", f"yl.{verb}('panel', 'weather')")
    yield Job(here, "store add weather elsewhere", "yl.add_store('weather', 'elsewhere')")
    if zones == ZONES[0]:  # It makes its own data and ledger.
        yield Job(root, "demo --out demo", "ml.demo('demo')")


def on_fabric(root: Path, zones: int) -> Iterator[Job]:
    network, here = root / "network", root / "network" / "statistics"
    yield Job(root, "network up", "network.local.up('network')")
    try:
        yield Job(root, "network status", "network.local.status('network')")
        yield from season(here, zones)
        yield Job(
            root,
            "network add-member markets",
            "network.local.add_member('network', 'markets')",
        )
        made = local.LocalNetwork.open(network).nodes["research"]
        admin = str(made.keys / "admin")
        listed = revocation_list(credentials.authority_of(made), {1})
        (network / "research" / "crl.pem").write_bytes(listed)
        yield Job(
            network / "research",
            f"network publish-crl crl.pem --admin {shlex.quote(admin)}",
            "network.hosting.publish_revocations("
            f"yl.Workspace.open(), Path('crl.pem'), Path({admin!r}))",
        )
        yield Job(
            root,
            "network package --out c.tar.gz",
            "network.package.write_package(Path('c.tar.gz'))",
        )
        yield Job(root, "network down", "network.local.down('network')")
    finally:
        local.down(network)
    yield Job(root, "network wipe --yes", "network.local.wipe('network')")


def season(here: Path, zones: int) -> Iterator[Job]:
    write_panel(here / "panel.csv", zones)
    for jobs in (forecasting, studying, auditing, disputing, keeping_keys):
        for command, call in jobs(here):
            yield Job(here, command, call)
    (restored := here / "restored").mkdir()
    yield Job(restored, "restore ../a.backup", "yl.restore('../a.backup')")


def forecasting(here: Path) -> Iterator[tuple[str, str]]:
    yield "certify panel.csv --dataset panel", "yl.certify('panel.csv', 'panel')"
    yield "verify panel.csv --dataset panel", "yl.verify('panel.csv', 'panel')"
    yield "fetch --dataset panel --out a.csv", "yl.fetch('panel', out='a.csv')"
    yield "history --dataset panel", "yl.history('panel')"
    yield "describe --dataset panel", "ml.describe('panel')"
    yield f"evaluate {DATA}", f"ml.evaluate({DATA_ARGUMENTS})"
    yield f"train {DATA} --model m", f"ml.train({DATA_ARGUMENTS}, 'm')"
    yield "forecast --model m --year 2024 --out f.csv", "ml.forecast('m', 2024, out='f.csv')"
    yield "explain --model m --year 2024 --out why", "ml.explain('m', 2024, 'why')"
    yield "report --model m --year 2024 --out r.html", "ml.report('m', 2024, 'r.html')"
    yield (
        f"log-forecast f.csv {DATA} --model outside --out o.csv",
        f"ml.log_outside('f.csv', {DATA_ARGUMENTS}, 'outside', 'o.csv')",
    )
    yield "publish f.csv", "yl.publish('f.csv')"
    yield (
        "run panel.csv --target yield_t_ha --out out --dataset other",
        "ml.run('panel.csv', 'yield_t_ha', 'out', dataset='other')",
    )


def studying(here: Path) -> Iterator[tuple[str, str]]:
    """The studies are cut short, to keep the whole table within half an hour."""
    flags, arguments = f"{DATA} --test-years 2", f"{DATA_ARGUMENTS}, test_years=2"
    yield f"ablate {flags} --seeds 2", f"ml.ablate({arguments}, seeds=2)"
    yield f"tune {flags} --seeds 2 --trials 3", f"ml.tune({arguments}, seeds=2, trials=3)"
    yield f"prune {flags} --seeds 2", f"ml.prune({arguments}, seeds=2)"
    yield f"stress {flags}", f"ml.stress({arguments})"


def auditing(here: Path) -> Iterator[tuple[str, str]]:
    last_year = pl.read_csv(here / "panel.csv").filter(year=2023)
    harvest = last_year.select("zone", "yield_t_ha", year=2024)
    yl.certify(harvest, "panel", workspace=yl.Workspace.open(here))
    yield "scorecard", "ml.scorecard()"
    yield "reproduce --model m", "ml.reproduce('m')"
    yield "trace r.html", "yl.trace('r.html')"
    yield f"impact {RECORD}", "yl.impact(dataset='panel', zone='z1', year=2010)"
    yield f"disclose {RECORD} --out z1.json", f"yl.disclose({RECORD_ARGUMENTS}, 'z1.json')"
    yield "audit disclosure z1.json", "yl.check_disclosure('z1.json')"
    yield "audit export --out a.audit", "yl.audit_export('a.audit')"
    head = yl.status(yl.Workspace.open(here)).checkpoint
    yield (
        f"audit check a.audit --checkpoint {head}",
        f"yl.audit_check('a.audit', checkpoint='{head}')",
    )


def disputing(here: Path) -> Iterator[tuple[str, str]]:
    yield f"dispute {RECORD} --reason low", f"yl.dispute({RECORD_ARGUMENTS}, 'low')"
    [dispute] = yl.history("panel", workspace=yl.Workspace.open(here)).disputes
    yield (
        f"answer {dispute.id} --accept --reason so",
        f"yl.answer('{dispute.id}', 'so', accept=True)",
    )
    yield (
        f"withdraw {RECORD} --reason lost",
        "yl.withdraw('panel', 'lost', zones=['z1'], years=[2010])",
    )


def keeping_keys(here: Path) -> Iterator[tuple[str, str]]:
    """Every record rests on the stolen key, so every record is reaffirmed."""
    key = yl.status(yl.Workspace.open(here)).signing_key
    yield "status", "yl.status()"
    yield "member list", "yl.list_members()"
    yield "identity rotate", "yl.rotate_key()"
    yield (
        f"identity report-stolen {key} --dataset panel --from-version 1 --reason lost",
        f"yl.report_stolen('{key}', 'lost', dataset='panel', from_version=1)",
    )
    yield f"identity revoke {key}", f"yl.revoke_key('{key}')"
    yield "reaffirm --dataset panel --reason checked", "yl.reaffirm('panel', 'checked')"
    yield "identity publish", "yl.publish_key()"
    yield "store list", "yl.list_stores()"
    yield "encrypt", "yl.encrypt()"
    yield "backup --out a.backup --no-encrypt", "yl.backup('a.backup', encrypt=False)"
