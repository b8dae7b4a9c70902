"""Sharing work between machines: the shared cache and remote execution."""
