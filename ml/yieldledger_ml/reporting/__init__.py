"""The report: one HTML file for those who decide."""

from typing import Literal

Lang = Literal["en", "fr"]
