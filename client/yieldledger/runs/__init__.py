"""What analysts make: keeping, logging and publishing models, forecasts and reports."""
