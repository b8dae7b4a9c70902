"""Deciding whether a change made anything slower. docs/comparing.md gives the method."""
