"""Which column weights a national yield."""

import re
from collections.abc import Iterable

from yieldledger.records.vocabulary import quantity


def weighting_area(names: Iterable[str]) -> str | None:
    """The only area among these attributes, or else the only harvested one."""
    areas = [name for name in names if quantity(name) == "area"]
    candidates = [name for name in areas if re.search("harvest|recolt", name)] or areas
    return candidates[0] if len(candidates) == 1 else None
