"""Putting built modules and their data together as the cases of a tree."""
