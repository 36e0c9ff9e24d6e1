"""The words of the first page, which stands alone."""

from collections.abc import Callable, Iterable
from functools import cached_property

from yieldledger_ml.reporting.crops import CropPage, Risk
from yieldledger_ml.reporting.language import Language, capitalised
from yieldledger_ml.reporting.sources import Source

RISKS_SHOWN = 8
LIKELY = 0.5


class Summary:
    """Only crops whose forecasts have shown skill have a say in the headline."""

    def __init__(self, crops: list[CropPage], sources: list[Source], say: Language) -> None:
        self._crops, self._sources, self._say = crops, sources, say
        self._year = crops[0].made.year
        self.skilled = [crop for crop in crops if crop.trust.skilled]

    @property
    def headline(self) -> str:
        say, year, first = self._say, self._year, self._crops[0]
        if not self.skilled:
            return say("unskilled.all" if self._crops[1:] else str(first.doubt), year=year)
        if self._crops[1:]:
            return self._of_several()
        forecast = first.figures(first.whole.forecast or 0)
        if first.whole.change is None:
            return say("headline.bare", year=year, forecast=forecast)
        side = say(f"headline.{first.side}", change=say.percent(abs(first.whole.change)))
        kind = "production" if first.in_tonnes or first.adds_up else "yield"
        return say(f"headline.{kind}", year=year, forecast=forecast, side=side)

    @property
    def standfirst(self) -> str | None:
        say, rated = self._say, [one for one in _by_zone(self.skilled) if one.chance is not None]
        if likely := [risk.zone for risk in rated if (risk.chance or 0) >= LIKELY]:
            names, zones = say.listed(likely[:3]), say.number(len(rated))
            key = "headline.likely" if likely[3:] else "headline.few_likely"
            told = say(key, count=len(likely), zones=zones, names=names)
            if others := [crop.name for crop in self._crops if not crop.trust.skilled]:
                return f"{told} {say('headline.leaves_out', crops=say.listed(others))}"
            return told
        if not rated or any(crop.doubt for crop in self._crops):
            return None
        return say("headline.unlikely", chance=say.chance(rated[0].chance or 0), name=rated[0].zone)

    @property
    def warnings(self) -> list[str]:
        say, year = self._say, self._year
        found = self._by_crop(lambda crop: [say("unskilled.out_of_date")] * bool(crop.out_of_date))
        if not (doubted := [crop for crop in self._crops if crop.doubt]):
            return found
        doubts = self._by_crop(lambda crop: [say(crop.doubt, year=year)] if crop.doubt else [])
        rate = sum(crop.trust.shortfall_rate for crop in doubted) / len(doubted)
        all_clear = say("unskilled.no_all_clear", rate=say.percent(rate))
        return [*found, " ".join([*(doubts if self.skilled else []), all_clear])]

    @property
    def caveats(self) -> list[str]:
        return self._by_crop(lambda crop: crop.caveats)

    @cached_property
    def by_zone(self) -> list[Risk]:
        return _by_zone(self._crops)

    @property
    def riskiest(self) -> list[Risk]:
        return [risk for risk in self.by_zone if risk.chance is not None][:RISKS_SHOWN]

    @property
    def synthetic(self) -> str | None:
        made_up = [one.input.dataset for one in self._sources if one.description.synthetic]
        if all(crop.issued.data.description.synthetic for crop in self._crops):
            return self._say("page.synthetic")
        return (
            self._say("page.partly_synthetic", datasets=self._say.some(made_up))
            if made_up
            else None
        )

    @property
    def credits(self) -> list[str]:
        return list(dict.fromkeys(name for source in self._sources for name in source.credits))

    def gauge(self, ratio: float) -> float:
        """Where a share of normal lies, in percent, on a scale that all crops share."""
        return round(50 + 48 * (ratio - 1) / self._reach, 1)

    @cached_property
    def _reach(self) -> float:
        wholes = [crop.whole for crop in self._crops]
        ends = [(end or 0) / w.normal for w in wholes if w.normal for end in (w.lower, w.upper)]
        return max(0.2, *(abs(end - 1) for end in ends))

    def _of_several(self) -> str:
        say = self._say
        sides = [
            say(f"headline.crops_{side}", crops=say.listed(names))
            for side in ("below", "near", "above")
            if (names := [crop.name for crop in self.skilled if crop.side == side])
        ]
        if not sides:
            names = [crop.name for crop in self._crops]
            return say("headline.plain", year=self._year, crops=say.listed(names))
        joined = say("headline.then").join(filter(None, [", ".join(sides[:-1]), sides[-1]]))
        return say("headline.crops", year=self._year, sides=joined)

    def _by_crop(self, sentences: Callable[[CropPage], Iterable[str]]) -> list[str]:
        """Each sentence once, after the names of its crops unless it holds for all."""
        say, found = self._say, dict[str, list[str]]()
        for crop in self._crops:
            for sentence in sentences(crop):
                found.setdefault(sentence, []).append(crop.name)
        return [
            sentence
            if len(names) == len(self._crops)
            else say("common.labelled", label=capitalised(say.listed(names)), value=sentence)
            for sentence, names in found.items()
        ]


def _by_zone(crops: list[CropPage]) -> list[Risk]:
    """Each zone's likeliest shortfall, the likeliest of all first."""
    risks = [risk for crop in crops for risk in crop.risks]
    found: dict[str, Risk] = {}
    for risk in sorted(risks, key=lambda one: (one.chance is None, -(one.chance or 0))):
        found.setdefault(risk.zone, risk)
    return list(found.values())
