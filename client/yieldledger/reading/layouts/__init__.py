"""Grids into slices: which zone, time and attribute each cell of a grid belongs to."""
