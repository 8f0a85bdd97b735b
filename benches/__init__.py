"""Measures tarpit beside a hand-written kernel and Python peers. README.md gives the method."""
