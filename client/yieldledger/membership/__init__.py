"""Members and their keys, over the years."""
