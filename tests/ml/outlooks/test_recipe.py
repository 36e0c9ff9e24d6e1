import pytest

from yieldledger import InputError
from yieldledger_ml.outlooks.recipe import Recipe

RECIPE = """
title = "Sénégal"
months = "05-10"
predictors = ["weather/daily"]
zones = "statistics/zones"
map = "departments.geojson"

[crops.millet]
dataset = "statistics/millet"
target = "yield_t_ha"

[crops.rice]
dataset = "statistics/rice"
target = "yield_t_ha"
predictors = []
exclude = [["Podor", 2010, "flood"]]
"""


def read(folder, text, encoding="utf-8"):
    (folder / "outlook.toml").write_text(text, encoding)
    return Recipe.read(folder / "outlook.toml")


def test_a_recipe_saved_by_notepad_finds_its_map_and_is_written_back_the_same(tmp_path):
    recipe = read(tmp_path, RECIPE.replace("\n", "\r\n"), "utf-8-sig")
    assert recipe.map == str(tmp_path / "departments.geojson")
    assert recipe.datasets_of(recipe.crops["rice"]) == ["statistics/rice", "statistics/zones"]
    recipe.write(tmp_path / "again.toml")
    assert Recipe.read(tmp_path / "again.toml") == recipe
    assert 'map = "departments.geojson"' in (tmp_path / "again.toml").read_text("utf-8")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("months", "month", "unknown field `month`"),
        ('"05-10"', "05-10", "line 3"),
        ('dataset = "statistics/rice"', "", "missing required field `dataset`"),
        ("map = ", 'site = "javascript:alert(1)"\nmap = ', r"\$.site"),
    ],
)
def test_a_slip_is_named(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, RECIPE.replace(old, new))
