"""Public data: downloading it, and certifying it as fetched. Nothing else reaches these hosts."""

from importlib.util import find_spec

from yieldledger.errors import InputError

for _library in ("platformdirs", "pycountry", "requests", "shapely", "tenacity"):
    if find_spec(_library) is None:
        raise InputError("sources-extra-missing", library=_library)
