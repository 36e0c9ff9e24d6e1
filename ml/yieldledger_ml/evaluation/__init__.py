"""Walking forward through the years, and judging forecasts against harvests."""
