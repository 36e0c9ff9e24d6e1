"""All that a bulletin says of one crop."""

from collections.abc import Iterator, Mapping, Sized
from functools import cached_property
from itertools import repeat
from typing import NamedTuple

import numpy as np
import polars as pl

from yieldledger import Signature, Workspace, out_of_date
from yieldledger_chaincode import messages
from yieldledger_ml.data.panel import Panel
from yieldledger_ml.exports import Shown
from yieldledger_ml.forecasting import Issued
from yieldledger_ml.reporting.changes import Movement
from yieldledger_ml.reporting.language import Language, Scale, capitalised
from yieldledger_ml.reporting.season import SeasonSoFar, endings
from yieldledger_ml.reporting.trust import Trust
from yieldledger_ml.reporting.zones import MAX_CARDS, YEARS_SHOWN, Row, cards, reasons_for

NEAR_NORMAL = 0.03
SHADES = ((0, 0.1), (0.1, 0.25), (0.25, 0.5), (0.5, 0.75), (0.75, 1))
"""The chances of a shortfall that each colour of a map stands for."""
_PROBLEMS_LISTED = 20


class Main(NamedTuple):
    """A row's tonnes, or else its yield."""

    forecast: float | None
    lower: float | None
    upper: float | None
    normal: float | None
    last_year: float | None

    @property
    def change(self) -> float | None:
        return (
            self.forecast / self.normal - 1 if self.normal and self.forecast is not None else None
        )


class Risk(NamedTuple):
    zone: str
    crop: str
    chance: float | None
    severe: float | None
    thin: bool
    link: str

    @property
    def shade(self) -> int:
        return 0 if self.chance is None else sum(self.chance >= low for low, _ in SHADES)


class CropPage:
    """It holds only what may be published."""

    def __init__(
        self,
        issued: Issued,
        name: str,
        number: int,
        whole_season: Panel | None,
        spellings: Mapping[str, str],
        say: Language,
        workspace: Workspace,
    ) -> None:
        self._say, self.issued = say, issued
        prediction, data, view = issued.prediction, issued.data, workspace.ledger.local_view()
        self.id, self.name, self.title = f"crop-{number}", name, capitalised(name)
        self.made, self.exclusions = issued.forecast, issued.model.task.exclusions
        self.model_entry = view.get(messages.Model, issued.entry.body.model)
        self.signature = Signature.of(view, issued.entry)
        self.out_of_date = out_of_date(workspace, self.model_entry)
        self.trust, self.shown = Trust.of(prediction), Shown.of(data)
        self.adds_up = data.panel.adds_up

        spelt = pl.when(level="zone").then(pl.col("zone").replace(spellings)).otherwise("zone")
        # A zone that has weather and never had a harvest may not grow the crop at all.
        grown = (pl.col("level") != "zone") | ~pl.col("zone").is_in(self.made.new_zones)
        self.table = (
            self.shown.rows_of(prediction.totals.table).filter(grown).with_columns(zone=spelt)
        )
        self._uncounted = sorted({*prediction.totals.uncounted} - {*self.made.new_zones})
        [self.nation] = self.table.filter(level="nation").to_dicts()
        self.regions = self.table.filter(level="region").to_dicts()
        self.zones = self._ranked_zones()
        self.in_tonnes = self.nation["production_t"] is not None
        self.zones_in_tonnes = any(zone["production_t"] is not None for zone in self.zones)
        self.whole = self.main(self.nation, self.in_tonnes)
        usual = np.median(prediction.zones["forecast"].to_numpy())
        self.yields = Scale(say, self.made.unit, self.nation["forecast"] if self.adds_up else usual)
        self.tonnes = Scale(say, "t", max(self.nation["production_t"] or 0, 200))
        self.figures = self.tonnes if self.in_tonnes else self.yields

        known = data.panel.known_in(prediction.year)
        self.season = SeasonSoFar.of(known, prediction.totals.weights, data.may_show)
        self.endings = None
        if whole_season:
            self.endings = endings(prediction, issued.model, data, whole_season, self.in_tonnes)
        self.change = Movement.of(issued, self.in_tonnes, workspace)
        carded = self.zones[:MAX_CARDS]
        reasons = reasons_for(carded, prediction, say, data.may_show)
        told = reasons if self.trust.drivers_matter else repeat(None)
        self.cards = cards(carded, data.panel, told, self.shown.yields)

    @staticmethod
    def main(row: Row, in_tonnes: bool) -> Main:
        if in_tonnes:
            return Main(*(row[f"production_{one}"] for one in ("t", *Main._fields[1:])))
        return Main(*(row[one] for one in Main._fields))

    @property
    def side(self) -> str | None:
        """`below`, `near` or `above` normal."""
        if (change := self.whole.change) is None:
            return None
        return "near" if abs(change) < NEAR_NORMAL else "above" if change > 0 else "below"

    @cached_property
    def history(self) -> pl.DataFrame:
        lately = self.issued.prediction.totals.history
        shown = self.shown.yields and self.shown.areas
        return lately.filter(shown, pl.col("year") >= self.made.year - YEARS_SHOWN)

    @cached_property
    def risks(self) -> list[Risk]:
        def link(row: Row) -> str:
            return f"{self.id}-zone-{row['card']}" if row["card"] else f"{self.id}-zones"

        return [
            Risk(
                row["zone"], self.name, row["p_below_90"], row["p_below_75"], row["thin"], link(row)
            )
            for row in self.zones
        ]

    @property
    def opening(self) -> Iterator[str]:
        say, figures, nation = self._say, self.figures, self.nation
        forecast, lower, upper, normal, last_year = self.whole
        yield say(
            "crop_page.production" if self.in_tonnes else "crop_page.forecast",
            forecast=figures(forecast or 0),
            level=say.level(self.made.level),
            lower=figures.bare(lower or 0),
            upper=figures(upper or 0),
        )
        if normal is not None:
            yield say("crop_page.normal", normal=figures(normal))
        if last_year is not None:
            yield say("crop_page.last_year", year=self.made.year - 1, figure=figures(last_year))
        if self.in_tonnes and not self.adds_up and (area := nation["area_ha"]):
            hectares, share = Scale(say, "ha", max(area, 200)), nation["area_certified"]
            yield say("crop_page.area", figure=self.yields(nation["forecast"]), area=hectares(area))
            source = "certified" if share > 0.995 else "forecast" if share < 0.005 else "partly"
            yield say(f"crop_page.area_{source}", share=say.percent(share))
        if nation["p_below_90"] is not None:
            kind = "chance_of_yield" if self.in_tonnes and not self.adds_up else "chance"
            yield say(f"crop_page.{kind}", chance=say.chance(nation["p_below_90"]))

    @property
    def doubt(self) -> str | None:
        """The key of the sentence that says why it may not see a bad season coming."""
        if not self.trust.skilled:
            return f"unskilled.{self.trust.outcome}"
        if not self.trust.drivers_matter:
            return "unskilled.unseen" if self._mostly_stale else "unskilled.blind"
        return "unskilled.unseen" if self._mostly_stale else None

    @property
    def warnings(self) -> list[str]:
        say, rate = self._say, self._say.percent(self.trust.shortfall_rate)
        found = [say("unskilled.out_of_date")] if self.out_of_date else []
        if self.doubt:
            all_clear = say("unskilled.no_all_clear", rate=rate)
            found.append(f"{say(self.doubt, year=self.made.year)} {all_clear}")
        return found

    @property
    def caveats(self) -> Iterator[str]:
        """For the first page."""
        say, made, panel = self._say, self.made, self.issued.data.panel
        harvested = int((~np.isnan(panel.observed[:, panel.years == made.year])).sum())
        if 2 * harvested > len(self.zones):
            yield say("caveat.rehearsal", year=made.year)
        elif harvested:
            yield say("caveat.reported", count=harvested, year=made.year)
        if not self.issued.prediction.totals.in_tonnes and panel.measures != "area":
            yield say("caveat.no_tonnes")
        if self.shown.withheld:
            yield say("caveat.withheld", datasets=say.listed(self.shown.withheld))
        counts: dict[str, Sized] = {
            "stale": [zone for zone in self.zones if zone["stale"]],
            "uncounted": self._uncounted,
            "disputes": made.provenance.disputes,
            "findings": made.provenance.findings,
        }
        yield from (say(f"caveat.{key}", count=len(some)) for key, some in counts.items() if some)

    @property
    def notes(self) -> Iterator[str]:
        """For the foot of its table."""
        say, made = self._say, self.made
        if not made.national.weighted_by_area and not self.adds_up:
            yield say("table.equally")
        if self.zones_in_tonnes and not self.adds_up:
            yield say("table.of_yields")
        if self.nation["vs_last_year"] is not None and self.whole.last_year is None:
            yield say("table.like_for_like")
        if self._uncounted:
            yield say("table.uncounted", zones=say.listed(self._uncounted))
        if made.new_zones:
            yield say("table.new", zones=say.some(made.new_zones))
        if made.lapsed_zones:
            yield say("table.lapsed", zones=say.listed(made.lapsed_zones))

    @property
    def set_aside(self) -> list[str]:
        """The totals, slips and false readings that were passed over."""
        say, found = self._say, self.made.provenance.joining.caveats
        closed = self.shown.withheld
        told = [
            one.text
            for one in found
            if not closed or one.place.get("dataset", closed[0]) not in closed
        ]
        lines = told[:_PROBLEMS_LISTED]
        if more := len(told) - len(lines):
            lines.append(say("common.more", count=more))
        if hidden := len(found) - len(told):
            lines.append(say("provenance.set_aside_count", count=hidden))
        return lines

    @property
    def _mostly_stale(self) -> bool:
        return 2 * sum(zone["stale"] for zone in self.zones) >= len(self.zones)

    def _ranked_zones(self) -> list[Row]:
        about = self.issued.prediction.zones.filter(pl.col("harvests") > 0).select(
            "harvests", "scale", key="zone", stale=pl.col("name").is_in([*self.made.stale])
        )
        rows = self.table.filter(level="zone").hstack(about)
        place = pl.int_range(1, pl.len() + 1)
        return (
            rows.sort(-pl.col("p_below_90"), "zone", nulls_last=True)
            .with_columns(
                card=pl.when(place <= MAX_CARDS).then(place),
                thin=(pl.col("harvests") < 5) | pl.col("stale"),
            )
            .to_dicts()
        )
