"""Timing a model in its own runtime, as IREE's tools time a module."""
