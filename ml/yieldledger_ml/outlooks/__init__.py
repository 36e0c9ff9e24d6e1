"""The season's outlook: every crop of a recipe, in one bulletin."""
