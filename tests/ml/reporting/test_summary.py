"""The first page's sentences."""

from types import SimpleNamespace

from yieldledger_ml.reporting.crops import Risk
from yieldledger_ml.reporting.language import Language
from yieldledger_ml.reporting.summary import Summary


def crop(name, chances, *, skilled):
    return SimpleNamespace(
        name=name,
        made=SimpleNamespace(year=2024),
        trust=SimpleNamespace(skilled=skilled),
        risks=[Risk(zone, name, chance, 0.0, False, "") for zone, chance in chances.items()],
    )


def test_an_unproven_crop_makes_no_shortfall_likely_under_the_headline():
    millet = crop("millet", {"Kolda": 0.6, "Louga": 0.1}, skilled=True)
    maize = crop("maize", {"Louga": 0.9, "Matam": 0.8}, skilled=False)
    summary = Summary([millet, maize], [], Language("en"))
    assert (
        summary.standfirst
        == "A shortfall is likely in 1 of 2 zones: Kolda. That count leaves out maize."
    )
    assert [risk.zone for risk in summary.riskiest] == ["Louga", "Matam", "Kolda"]
