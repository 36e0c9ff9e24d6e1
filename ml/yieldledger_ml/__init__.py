"""Forecasts from verified data."""
