"""A recipe: the crops of an outlook, and the data that each is forecast from."""

import tomllib
from pathlib import Path
from typing import Annotated, Self

import msgspec
import tomlkit
from msgspec import Meta, Struct
from msgspec.structs import replace

from yieldledger import InputError
from yieldledger.storage.files import read_file, write_file

MAX_CROPS = 50

_Text = Annotated[str, Meta(min_length=1, max_length=200)]


class Crop(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """`months` and `predictors` replace the recipe's. The rest are as `train` takes them."""

    dataset: str
    target: str
    name: _Text | None = None
    """What the bulletin calls it, if not its key."""
    months: str | None = None
    predictors: list[str] | None = None
    area: str | None = None
    leave_out: list[str] = []
    trust: list[str] = []
    exclude: list[tuple[str, int, str]] = []
    forecaster: Annotated[str, Meta(pattern=r"\A\w+\Z")] | None = None
    """By name. A recipe may come from anyone, so it can't name code to import."""
    federation: str | None = None


class Recipe(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    title: _Text
    crops: Annotated[dict[_Text, Crop], Meta(min_length=1, max_length=MAX_CROPS)]
    months: str | None = None
    predictors: list[str] = []
    zones: str | None = None
    """A zone table."""
    map: str | None = None
    """A file of outlines. In a recipe's file, it is relative to that file."""
    level: float = 0.8
    issuer: _Text | None = None
    """The name under which the bulletin appears, beside the signer's."""
    site: Annotated[str, Meta(pattern=r"\Ahttps?://[^\s<>\"]+\Z")] | None = None
    """The address of a public site at which readers can check the bulletin."""

    @classmethod
    def read(cls, file: str | Path) -> Self:
        file = Path(file)
        try:
            recipe = msgspec.convert(tomllib.loads(read_file(file).decode("utf-8-sig")), cls)
        except (UnicodeDecodeError, tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
            raise InputError("faulty-recipe", file=file, reason=str(error)) from error
        return replace(recipe, map=recipe.map and str(file.parent / recipe.map))

    def write(self, file: str | Path) -> None:
        """Write it as TOML. A map in the file's folder is named from there."""
        folder, recipe = Path(file).resolve().parent, self
        if self.map:
            map = Path(self.map).resolve()
            shortest = map.relative_to(folder) if map.is_relative_to(folder) else map
            recipe = replace(self, map=shortest.as_posix())
        write_file(Path(file), tomlkit.dumps(msgspec.to_builtins(recipe)).encode())

    def datasets_of(self, crop: Crop) -> list[str]:
        predictors = self.predictors if crop.predictors is None else crop.predictors
        return [crop.dataset, *predictors, *filter(None, [self.zones])]

    @property
    def datasets(self) -> list[str]:
        """Every dataset that it reads, once."""
        names = (name for crop in self.crops.values() for name in self.datasets_of(crop))
        return list(dict.fromkeys(names))
