"""Slips worth a second look before they are certified for good."""

from yieldledger.quality.finding import GRAVITY, Finding
from yieldledger.quality.review import findings
from yieldledger.quality.slips import refuse_rescaled
from yieldledger.quality.totals import total_zones

__all__ = ["GRAVITY", "Finding", "findings", "refuse_rescaled", "total_zones"]
