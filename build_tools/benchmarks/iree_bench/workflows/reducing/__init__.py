"""Cutting a model that fails down to the nodes at fault. docs/reducing.md has the method."""
