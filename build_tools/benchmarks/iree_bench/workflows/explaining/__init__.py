"""Turning a regression into a folder that someone else can run. See docs/explaining.md."""
