"""Slips worth a second look before they are certified for good."""

from yieldledger.quality.finding import GRAVITY, Finding
from yieldledger.quality.refusals import refuse_redated, refuse_rescaled
from yieldledger.quality.review import findings

__all__ = ["GRAVITY", "Finding", "findings", "refuse_redated", "refuse_rescaled"]
