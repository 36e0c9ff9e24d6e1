"""Institutions' files, as they are, into Tables. `reader.py` holds the steps in their order."""

import lazy_loader

# `__init__.pyi` lists the public names. Help needs ReadOptions, and must not wait for polars.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
