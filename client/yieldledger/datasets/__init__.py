"""Datasets: certifying them, checking them and reading them back."""
