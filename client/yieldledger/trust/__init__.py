"""The one place that decides whether data, a model or a forecast may be relied on."""
