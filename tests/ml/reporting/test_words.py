import re
from math import nan

import pytest

from yieldledger_ml.data.panel import Predictor
from yieldledger_ml.reporting.language import Language
from yieldledger_ml.reporting.phrases import driver_phrase

RAIN = Predictor("rain_mm", 8, "sum", "mm")
HEAT = Predictor("tmax_c", 9, unit="°C")


@pytest.mark.parametrize(
    ("driver", "own", "everywhere", "phrase"),
    [
        (RAIN, -0.4, -0.3, "August rain 40% below normal"),
        (RAIN, 0.05, -0.3, "August rain 5% above normal (all zones: −30%)"),
        (RAIN, 0.001, 0, "August rain near normal"),
        (RAIN, nan, -0.3, "August rain 30% below normal over all zones"),
        (RAIN, nan, nan, "August rain"),
        (HEAT, 1.234, -0.2, "September daily highs 1.2 °C above normal"),
        (Predictor("ndvi", 5), -0.043, 0, "May greenness 0.04 below normal"),
        (
            Predictor("rain_mm_dry_spell", 7, unit="days"),
            12.2,
            3,
            "July longest dry spell 12 days above normal",
        ),
        (
            Predictor("rain_mm_water_balance", 7),
            -0.2,
            0,
            "July share of water needs met 0.2 below normal",
        ),
        (Predictor("avg_prec_p1"), 20, 0, "Rain (avg_prec_p1) 20 above normal"),
        (Predictor("sm_whc"), -20, 0, "“sm_whc” 20 below normal"),
        (Predictor("z_neg_prec"), 2, 0, "Rain indicator (z_neg_prec) 2.0 above normal"),
    ],
)
def test_drivers_in_plain_words(driver, own, everywhere, phrase):
    told = driver_phrase(Language("en"), driver, own, everywhere)
    assert told.replace("\xa0", " ") == phrase


def test_drivers_in_french():
    say = Language("fr")
    told = driver_phrase(say, HEAT, -1.234, 0)
    assert told == "Température maximale en septembre, 1,2\xa0°C sous la normale"


def test_no_chance_reads_as_certain_and_no_zero_has_a_sign():
    say = Language("en")
    assert [say.chance(p) for p in (0, 0.004, 0.5, 0.999)] == ["<1%", "<1%", "50%", ">99%"]
    assert say.number(-0.001, 2, signed=True) == "0.00"


def test_french_has_every_sentence_with_the_same_blanks():
    def blanks(lang):
        return {
            (section, key): set(re.findall(r"{(\w+)}", str(text)))
            for section, texts in Language(lang).words.items()
            if section not in ("crop", "unit")
            for key, text in texts.items()
        }

    assert blanks("fr") == blanks("en")
