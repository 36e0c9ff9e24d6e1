"""Slices into tables: cells as numbers or text, under the attributes that describe them."""
