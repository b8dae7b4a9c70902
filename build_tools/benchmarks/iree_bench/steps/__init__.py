"""Carrying out a plan: fetch, import, compile and write the cases, through the caches."""
