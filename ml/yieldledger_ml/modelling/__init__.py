"""The model: its parts, how they are fitted year by year, and its files."""
