"""Talks to a channel's peers: writes through their Gateway service, and copies their blocks."""
