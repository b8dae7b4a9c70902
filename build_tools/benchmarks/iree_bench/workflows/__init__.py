"""Whole jobs as functions, which can be called many times in one process."""
