"""Records this release's archive for test_releases.py: `python -m tests.releases.record`."""

import json
import shutil
import tempfile
from contextlib import chdir
from importlib.metadata import version
from pathlib import Path

import polars as pl

import yieldledger as yl
import yieldledger_ml as ml
from tests.fabric.support import running
from tests.ml.federation.support import TARGET, millet, three_federated
from tests.synthetic import senegal
from yieldledger_network import local

PASSPHRASE = "it guards nothing"


def use_every_format():
    synthetic = yl.ReadOptions(synthetic=True)
    panel = senegal(years=9).select("zone", "year", "yield_t_ha", "rain_mm_m08", "tmax_c_m09")
    slip = pl.when(zone="Kolda", year=2019).then(0.1).otherwise(1) * pl.col("yield_t_ha")
    yl.init("statistics")
    yl.certify(panel.with_columns(yield_t_ha=slip), "millet", options=synthetic)
    yl.certify(panel, "millet", reason="A slipped decimal point")
    yl.withdraw("millet", "Forms lost", zones=["Louga"], years=[2016])
    yl.rotate_key()
    yl.reaffirm("millet", "Checked again", zones=["Thiès"], years=[2020])
    soil = pl.DataFrame(
        {"zone": ["Kolda", "Thiès"], "clay_pct": [21.5, 4], "kind": ["loam", "sand"]}
    )
    yl.certify(soil, "soil", public=True, options=synthetic)
    disputed = yl.dispute("millet", "Fatick", 2021, "Too low").dispute
    yl.answer(disputed.id, "It was a dry year", accept=False)

    ml.train("millet", "yield_t_ha", "millet")
    ml.forecast("millet", 2024, out="forecast.csv")
    ml.report("millet", 2024, "report.html")
    yl.publish("forecast.csv")

    for name in ("millet", "soil"):
        yl.fetch(name, out=f"{name}.csv")
    yl.disclose("millet", "Kolda", 2019, "proof.json")
    yl.audit_export("ledger.audit")
    yl.backup("workspace.backup", passphrase=PASSPHRASE)
    return yl.status().checkpoint


def work_together(folder):
    """Three members federate. One grant stands, and one has ended."""
    members = three_federated(folder)
    north, south = members["north"], members["south"]
    for org in ("south", "east"):
        yl.add_store("north", str(folder / "north" / "store"), workspace=members[org])
        yl.publish_key(folder / f"{org}.key", workspace=members[org])
        yl.share("millet", org, key=folder / f"{org}.key", workspace=north)
    yl.unshare("millet", "east", workspace=north)
    yl.certify(millet(0, first_year=2015), "millet", workspace=north)
    yl.fetch("north/millet", out=folder / "shared.csv", workspace=south)

    federation = yl.load_federation("north/sahel", south)
    ml.train("millet", TARGET, "federated", federation=federation, workspace=south)
    ml.forecast("federated", 2024, out=folder / "forecast.csv", workspace=south)
    recipe = ml.Recipe("Synthetic millet", {"millet": ml.Crop("millet", TARGET)})
    ml.outlook(recipe, 2024, folder / "outlook", workspace=south)
    return yl.status(workspace=south).checkpoint


def export_from_fabric(file):
    with tempfile.TemporaryDirectory() as scratch, running(Path(scratch)) as network:
        owner = yl.Workspace.open(local.status(network.folder).workspaces["statistics"])
        yl.certify(millet(0), "millet", options=yl.ReadOptions(synthetic=True), workspace=owner)
        yl.share("millet", "research", workspace=owner)
        yl.audit_export(file, workspace=owner)
        return yl.status(workspace=owner).checkpoint


if __name__ == "__main__":
    name = Path(__file__).absolute().with_name(f"synthetic-{version('yieldledger')}")
    if Path(f"{name}.zip").exists():
        raise SystemExit(f"{name.name}.zip exists, and a release's archive is never rewritten.")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        checkpoints = {
            "checkpoint": use_every_format(),
            "consortium": work_together(Path("consortium").absolute()),
            "fabric": export_from_fabric("fabric.audit"),
        }
        Path("expected.json").write_text(json.dumps(checkpoints))
        shutil.make_archive(str(name), "zip")
