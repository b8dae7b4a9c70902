"""Timing a suite against kept builds, night after night."""
