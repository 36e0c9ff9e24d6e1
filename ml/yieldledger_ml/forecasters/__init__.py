"""Everything that forecasts, behind the one interface of `base`."""
