"""A server on loopback that behaves as the public sources do, with a synthetic Senegal."""

import hashlib
import json
import threading
from datetime import date, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import numpy as np
import polars as pl
import pytest

from yieldledger.sources import download

UNITS = {
    "SN0701": ("Kolda", "Kolda", (-14.9, 12.9)),
    "SN0702": ("Médina-Yorofoula", "Kolda", (-14.8, 13.1)),
    "SN0803": ("Louga", "Louga", (-16.2, 15.6)),
    "SN1003": ("Saint Louis", "Saint-Louis", (-16.4, 16.1)),
}
"""The first two share one of POWER's cells."""
REGIONS = {"SN07": "Kolda", "SN08": "Louga", "SN10": "Saint-Louis"}
IN_STATISTICS = ["Kolda", "Medina Yoro Foulah", "LOUGA", "Saint-Louis"]
YEARS = range(2008, 2021)
PCODES = "cb963915-d7d1-4ffa-90dc-31277e24406f"
HARVESTSTAT = "/HarvestStat/HarvestStat-Africa/{0}/public/hvstat_africa_data_{0}.csv"
POWER = "/api/temporal/daily/point"


def dekads(column, codes=(*REGIONS, *UNITS), years=YEARS):
    days = [date(y, m, d) for y in years for m in range(1, 13) for d in (1, 11, 21)]
    rows = pl.DataFrame({"PCODE": codes}).join(pl.DataFrame({"date": days}), how="cross")
    figures = np.random.default_rng(len(column)).gamma(9, 1 / 9, len(rows))
    return rows.select(
        "date",
        adm_level=pl.col("PCODE").str.len_chars() // 2 - 1,
        adm_id=pl.col("PCODE").rank("dense"),
        PCODE="PCODE",
        n_pixels=100.0,
        **{column: (figures * (30 if column == "rfh" else 0.3)).round(4), f"{column}_avg": 1.0},
        version=pl.lit("final"),
    )


def harvests():
    random = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "fnid": f"SN2008A2{code[2:]}",
            "country": "Senegal",
            "country_code": "SN",
            "admin_1": region,
            "admin_2": name,
            "product": product,
            "season_name": "Main",
            "planting_year": year,
            "planting_month": 6,
            "harvest_year": year,
            "harvest_month": 10,
            "crop_production_system": "All (PS)",
            "qc_flag": 0,
            "area": (area := float(random.integers(9000, 11_000))),
            "production": area * (figure := round(random.uniform(0.6, 1), 3)),
            "yield": figure,
        }
        for product in ("Millet", "Groundnuts (In Shell)")
        for name, (code, (_, region, _)) in zip(IN_STATISTICS, UNITS.items(), strict=True)
        for year in YEARS[:-1]
    )


def squares(places, country):
    def ring(x, y):
        return [
            [x + a, y + b]
            for a, b in 0.05 * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)])
        ]

    features = [
        {
            "type": "Feature",
            "properties": {"shapeName": name, "shapeID": f"B{place}", "shapeGroup": country},
            "geometry": {"type": "Polygon", "coordinates": [ring(*point)]},
        }
        for place, (name, point) in enumerate(places.items())
    ]
    return json.dumps({"type": "FeatureCollection", "features": features}).encode()


class Sources(ThreadingHTTPServer):
    """`files` holds each reply by its address: bytes, or a function that is given the handler."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.asked = {POWER: self.power}, []
        self.weather_years, self.warming = YEARS, 0

    def with_senegal(self):
        self.publish_wfp("sen", "rainfall", dekads("rfh"))
        self.publish_wfp("sen", "ndvi", dekads("vim").drop("version"))
        self.publish_harvests(harvests())
        rows = ["\ufeffLocation,Admin Level,P-Code,Name,Parent P-Code", "#country,#level,#code,,"]
        rows += [f"SEN,1,{code},{name},SEN" for code, name in REGIONS.items()]
        rows += [f"SEN,2,{code},{name},{code[:4]}" for code, (name, *_) in UNITS.items()]
        self.publish(PCODES, "global_pcodes_adm_1_2.csv", "\n".join([*rows, ""]).encode())
        self.publish_outlines("SEN", 2, squares({n: at for n, _, at in UNITS.values()}, "SEN"))
        return self

    def publish(self, package, name, content):
        """As on HDX, a new file has a new id, and its address redirects to a store."""
        path = f"/dataset/{package}/resource/{hashlib.sha256(content).hexdigest()[:8]}/{name}"
        resource = {"name": name, "url": f"https://data.humdata.org{path}", "size": len(content)}
        result = {"resources": [resource], "license_title": "CC BY"}
        listing = json.dumps({"success": True, "result": result}).encode()
        self.files[f"/api/3/action/package_show?id={package}"] = listing
        self.files[path] = lambda h: h.reply(b"", 302, Location=f"{self.url}/store/{name}")
        self.files[f"/store/{name}"] = content

    def publish_wfp(self, country, kind, rows):
        content = rows if isinstance(rows, bytes) else rows.write_csv().encode()
        self.publish(f"{country}-{kind}-subnational", f"{country}-{kind}-subnat-full.csv", content)

    def publish_harvests(self, rows, release="v1.2"):
        self.files[HARVESTSTAT.format(release)] = rows.write_csv().encode()

    def publish_outlines(self, country, level, geojson):
        path = f"/releaseData/{country}-ADM{level}.geojson"
        listing = {
            "boundaryISO": country,
            "boundaryLicense": "CC BY 3.0 IGO",
            "gjDownloadURL": f"https://github.com/wmgeolab/raw/9ce\n{path}",
            "simplifiedGeometryGeoJSON": "nan",
        }
        self.files[f"/api/current/gbOpen/{country}/ADM{level}/"] = json.dumps(listing).encode()
        self.files[f"/wmgeolab/raw/9ce{path}"] = geojson

    def power(self, handler, without=()):
        asked = {key: value for key, [value] in parse_qs(urlsplit(handler.path).query).items()}
        years = self.weather_years
        days = pl.date_range(date(years[0], 1, 1), date(years[-1], 12, 31), eager=True)
        random = np.random.default_rng(int(abs(float(asked["latitude"])) * 100))
        usual = {"T2M_MAX": 33 + self.warming, "T2M_MIN": 22, "PRECTOTCORR": 3}
        rows = pl.DataFrame(
            {"YEAR": days.dt.year(), "DOY": days.dt.ordinal_day()}
            | {
                name: (usual.get(name, 20) + random.uniform(-3, 3, len(days))).round(2)
                for name in asked["parameters"].split(",")
                if name not in without
            }
        )
        rows[-1, rows.columns[-1]] = -999
        rows = rows.filter(days >= datetime.fromisoformat(asked["start"]).date())
        place = f"Location: latitude  {asked['latitude']}   longitude {asked['longitude']}"
        header = f"-BEGIN HEADER-\r\n{place} \r\n-END HEADER-\r\n"
        handler.reply((header + rows.write_csv(line_terminator="\r\n")).encode())


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        files = self.server.files
        found = files.get(self.path, files.get(urlsplit(self.path).path))
        if found is None:
            self.reply(b"<html>Not found</html>", 404)
        elif callable(found):
            found(self)
        else:
            tag = f'"{hashlib.sha256(found).hexdigest()}"'
            same = self.headers.get("If-None-Match") == tag
            self.reply(b"" if same else found, 304 if same else 200, ETag=tag)

    def reply(self, content, status=200, **headers):
        self.server.asked.append((self.path, status))
        self.send_response(status)
        for name, value in ({"Content_Length": len(content)} | headers).items():
            if value is not None:
                self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def sources(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "FIRST_PAUSE_SECONDS", 0.001)
    with Sources().with_senegal() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
