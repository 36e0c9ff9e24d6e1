"""The auditor's verdicts, and the public site."""

import re
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
import requests

import yieldledger
import yieldledger_ml
from tests.support import yields
from tests.web.support import ORIGIN, TOKEN, Page, app_of, serving, site_of
from yieldledger_chaincode.messages import Forecast
from yieldledger_ml import Crop, Recipe
from yieldledger_ml.forecasters.history import NAIVE
from yieldledger_web.app import private_app
from yieldledger_web.views import public


def test_a_bulletin_is_drawn_down_to_its_signer(issued):
    check = app_of(issued.owner).follow("Check a bulletin")
    page = check.drop(issued.official.bulletin.read_bytes(), "bulletin.html")
    assert page.title == "Genuine, and it still stands"
    assert "after the harvest" in page.texts(".verdict")[0]
    assert page.texts(".diagram h3") == ["File", "Forecasts", "Models", "Data", "Signer"]
    assert [len(svg.select("path")) for svg in page.html.select(".diagram svg")] == [2, 2, 2, 2]
    assert check.drop(issued.draft.bulletin.read_bytes()).title == "Genuine, but not official"


@pytest.mark.parametrize("on_site", [False, True])
def test_an_edited_or_unknown_file_fails_and_no_folder_is_named(issued, on_site):
    check = site_of(issued.owner) if on_site else app_of(issued.owner).follow("Check a bulletin")
    edited = check.drop(issued.official.bulletin.read_bytes() + b" ", "../../bulletin.html")
    unknown = check.drop("zone,forecast\n", "a.csv")
    assert edited.title == "Don't rely on this file"
    assert unknown.title == "The ledger doesn't know this file"
    assert "yieldledger-" not in edited.text + unknown.text


def test_another_members_report_on_an_official_forecast_is_not_called_genuine(issued):
    other, id = issued.members["weather"], issued.official.crops["millet"].forecast.id
    yieldledger.log_report(other, other.ledger.view().get(Forecast, id), b"A record harvest")
    assert site_of(issued.owner).drop("A record harvest").title == "Not from the forecast's author"


def test_a_journalist_with_no_workspace_uses_the_sites_audit_file(issued, tmp_path):
    site = site_of(issued.members["auditor"])
    audit = site.follow("audit file").response.data
    checkpoint = site.follow("current checkpoint").response.text
    check = Page.of(private_app(tmp_path, [ORIGIN], TOKEN), f"{ORIGIN}/{TOKEN}/check")

    def verdict(audit, checkpoint):
        files = {"file": ("b.html", issued.official.bulletin.read_bytes()), "audit": ("a", audit)}
        return check.send("form.upload", checkpoint=checkpoint, **files).title

    assert verdict(audit, checkpoint) == "Genuine, and it still stands"
    assert verdict(audit, "") == "Consistent, but not confirmed"
    assert verdict(audit[:-9], checkpoint) == "This copy of the ledger can't be trusted"


def crawl(site):
    pages, waiting = {}, [site.url]
    while waiting:
        page = site.go(waiting.pop())
        if page.url not in pages:
            pages[page.url] = page
            waiting += [a["href"] for a in page.html.select("a[href^='/']") if "#" not in a["href"]]
    return [*pages.values()]


def test_the_site_lists_official_forecasts_and_has_no_way_to_write(issued):
    site = site_of(issued.owner)
    assert site.texts(".cards a") == ["statistics/maize, 2023", "statistics/millet, 2023"]
    assert len(site.follow("millet").texts("tbody tr")) == 22
    assert site.follow("maize").texts("tbody tr") == []
    assert set(public.NAIVE) == set(NAIVE)
    assert "Synthetic data" in site.follow("millet").text
    assert site.go(f"forecasts/{issued.draft.crops['millet'].forecast.id}").status == 404
    rules = site.client.application.url_map.iter_rules()
    assert [rule.rule for rule in rules if "POST" in rule.methods] == ["/check"]
    assert {page.status for page in crawl(site)} == {200}
    foreign = site.client.post(f"{ORIGIN}/check", headers={"Origin": "http://example.org"})
    linked = site.client.get(site.url, headers={"Sec-Fetch-Site": "cross-site"})
    assert (foreign.status_code, linked.status_code) == (403, 200)


def test_no_page_of_the_site_holds_a_private_value_or_reason(workspace, tmp_path):
    """The host owns the data, so it could read all of it."""
    frame = pl.concat(yields().with_columns(pl.col("year") + 3 * n) for n in range(3))
    frame = frame.select("zone", "year", yield_kg_ha=pl.int_range(27).cast(float).pow(2) * 3 + 701)
    yieldledger.certify(frame, "millet")
    recipe = Recipe("Millet", {"millet": Crop("millet", "yield_kg_ha", forecaster="last")})
    bulletin = yieldledger_ml.outlook(recipe, 2009, tmp_path / "out").bulletin
    yieldledger.publish(bulletin)
    yieldledger.certify(frame.head(1).with_columns(yield_kg_ha=777.0), "millet", reason="Locusts")
    yieldledger.dispute("millet", "Kolda", 2002, "Locusts")

    site = site_of(workspace)
    traced = site.drop(bulletin.read_bytes())
    assert traced.title == "Genuine, but out of date"
    secrets = {"Locusts", "777", *(f"{value:,.0f}" for value in frame["yield_kg_ha"])}
    for page in (traced, *crawl(site)):
        assert secrets.isdisjoint(re.findall(r"\w+(?:,\d+)?", page.text)), page.url
    assert site.follow("Track record").texts("td") == ["3", "–", "–", "–"]
    private = app_of(workspace).follow("Check a bulletin").drop(bulletin.read_bytes())
    assert private.texts("ins") == ["after: 777"]


def test_a_hundred_readers_at_once_behind_a_proxy(issued):
    content = issued.official.bulletin.read_bytes()
    site = "https://example.org/outlook"
    with serving(issued.owner.home.parent, public=True, site=site) as server:

        def read(number):
            headers = {"Host": "example.org", "X-Forwarded-For": f"192.0.2.{number}"}
            address = f"{server.address}outlook/"
            answers = [
                requests.get(address + path, headers=headers)
                for path in ("", "scorecard", "ledger.audit")
            ]
            if number % 10 == 0:
                headers["Origin"] = "https://example.org"
                sent = {"file": ("b.html", content)}
                answers.append(requests.post(f"{address}check", files=sent, headers=headers))
            assert 'href="/outlook/scorecard"' in answers[0].text
            return {answer.status_code for answer in answers}

        with ThreadPoolExecutor(100) as pool:
            assert set().union(*pool.map(read, range(100))) == {200}
