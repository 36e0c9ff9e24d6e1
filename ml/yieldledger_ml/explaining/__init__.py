"""Why the model forecasts what it does."""
