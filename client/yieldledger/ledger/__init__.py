"""Ledgers: signed blocks, and the state that replaying them gives."""
