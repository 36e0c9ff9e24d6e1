"""Institutions' files, as they are, into Tables. `reader.read` lists the steps."""

from yieldledger.reading.headings import attribute_name
from yieldledger.reading.options import ReadOptions
from yieldledger.reading.reader import Reading, read
from yieldledger.reading.sources import Source

__all__ = ["ReadOptions", "Reading", "Source", "attribute_name", "read"]
