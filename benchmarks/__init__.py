"""Races covey against its peers. See docs/benchmarks.md."""
