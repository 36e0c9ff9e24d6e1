"""Side-by-side timings. `make bench` runs them, and docs/performance.md gives the figures."""
