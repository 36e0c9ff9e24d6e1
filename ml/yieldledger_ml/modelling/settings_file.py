"""The file in which `tune` hands its settings to `train`."""

from pathlib import Path
from typing import Literal

import msgspec

from yieldledger.errors import InputError
from yieldledger.storage.files import read_file, write_file
from yieldledger_ml.modelling.settings import Settings


class _File(msgspec.Struct, forbid_unknown_fields=True):
    format: Literal[1]
    settings: dict[str, object]


def write_settings(path: Path, settings: Settings) -> None:
    content = msgspec.json.encode(_File(1, msgspec.structs.asdict(settings)))
    write_file(path, msgspec.json.format(content) + b"\n")


def read_settings(path: str | Path) -> Settings:
    """Read the `settings.json` that `tune` wrote."""
    content = read_file(Path(path))
    try:
        given = msgspec.json.decode(content.decode("utf-8-sig"), type=_File).settings
        if unknown := given.keys() - set(Settings.__struct_fields__):
            raise InputError(f"there is no setting called {min(unknown)}")
        return msgspec.convert(given, Settings)
    except (ValueError, InputError) as error:
        raise InputError(f"Can't use the settings in {path}: {error}") from error
