"""Crop statistics that anyone can trace to signed data."""
