"""The key under which a zone is known, whichever way its name is typed."""

import re
import unicodedata

_IGNORED = re.compile("[\u0300-\u036f\u00ad\u200b\u2060\ufeff]")
_APOSTROPHES = re.compile("[\u2018\u2019\u02bc]")


def zone_key(name: str) -> str:
    """Fold case, accents and spaces, so that `Thiès`, `THIES` and `Thies ` are one zone.

    This is part of record format 1 (docs/formats.md): changing it changes seals.
    """
    folded = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", name).casefold())
    plain = _APOSTROPHES.sub("'", _IGNORED.sub("", folded))
    return unicodedata.normalize("NFC", " ".join(plain.split()))
