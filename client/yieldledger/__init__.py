"""Crop statistics that anyone can trace to signed data.

    import yieldledger

    yieldledger.init("statistics")
    yieldledger.certify("millet.csv", "millet")
    assert yieldledger.verify("millet.csv", "millet")
    frame = yieldledger.fetch("millet").frame

Every function works in the current folder's workspace, or in the one given as `workspace`.
"""

import lazy_loader

# `__init__.pyi` lists the public names. Each is imported on first use, so that help starts fast.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
