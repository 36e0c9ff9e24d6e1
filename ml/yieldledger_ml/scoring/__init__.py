"""Judging forecasts against harvests."""
