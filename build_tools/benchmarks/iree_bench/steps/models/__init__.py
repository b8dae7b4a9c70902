"""Importing a model, and making its inputs and reference outputs."""
