"""Pulling a country's whole rain file from a local server, beside a plain pandas script."""

import json
import os
import threading
from datetime import date
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import HERE, PYTHON, YIELDLEDGER, print_table, timed

ZONES = 170
"""As Mozambique has, whose file is 33 MB."""
FIGURES = ("rfh", "rfh_avg", "r1h", "r1h_avg", "r3h", "r3h_avg", "rfq", "r1q", "r3q")


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


def synthetic_rain() -> pl.DataFrame:
    days = [date(y, m, d) for y in range(1981, 2026) for m in range(1, 13) for d in (1, 11, 21)]
    codes = pl.DataFrame({"PCODE": [f"MZ{zone:04}" for zone in range(ZONES)]})
    rows, random = codes.join(pl.DataFrame({"date": days}), how="cross"), np.random.default_rng(0)
    figures = {name: random.gamma(2, 30, len(rows)).astype(np.float32) for name in FIGURES}
    return rows.with_columns(
        adm_level=2, adm_id=1010505, n_pixels=166.0, **figures, version=pl.lit("final")
    )


def main(scratch: Path) -> None:
    os.environ["XDG_CACHE_HOME"] = str(scratch / "cache")
    rows, file = synthetic_rain(), scratch / "moz-rainfall-subnat-full.csv"
    rows.write_csv(file)
    rows.rename({"PCODE": "zone"}).write_csv(scratch / "whole.csv")
    rows.select("date", "rfh", zone="PCODE").write_csv(scratch / "kept.csv")
    listing = scratch / "api/3/action/package_show"
    listing.parent.mkdir(parents=True)
    resource = {"name": file.name, "url": f"https://data.humdata.org/{file.name}"}
    listing.write_text(json.dumps({"result": {"resources": [resource]}}))
    timed(scratch, YIELDLEDGER, "init", "--org", "research")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=str(scratch))) as server:
        threading.Thread(target=server.serve_forever).start()
        options = ("--country", "MOZ", "--mirror", f"http://127.0.0.1:{server.server_port}")
        try:
            first, again = (
                timed(scratch, YIELDLEDGER, "pull", "wfp-rain", "--dataset", "rain", *options)
                for _ in range(2)
            )
        finally:
            server.shutdown()
    script = (PYTHON, HERE / "baselines" / "plain_certify.py", "certify")
    whole, kept = (timed(scratch, *script, f"{one}.csv", f"{one}.db") for one in ("whole", "kept"))
    print_table(
        f"A synthetic rain file of {file.stat().st_size / 1e6:.0f} MB",
        ["job", "took", "against the first pull"],
        (
            [job, timing, f"{timing.seconds / first.seconds:.1f}x"]
            for job, timing in {
                "pull": first,
                "pull, with nothing new": again,
                "plain script, every column": whole,
                "plain script, the column that a pull keeps": kept,
            }.items()
        ),
    )
