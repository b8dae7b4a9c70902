"""Compiling an imported model."""
