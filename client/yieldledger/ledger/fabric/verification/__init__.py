"""Checks a channel's blocks offline: no network, no clock, and no single peer's word."""
