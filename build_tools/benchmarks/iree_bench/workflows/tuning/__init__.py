"""The search for the compile flags that make one model fastest."""
