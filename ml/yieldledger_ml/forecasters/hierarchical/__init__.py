"""The hierarchical model: zones, their neighbours and the whole panel, with variances it learns."""

from yieldledger_ml.forecasters.hierarchical.model import HIERARCHICAL, LEVEL

__all__ = ["HIERARCHICAL", "LEVEL"]
