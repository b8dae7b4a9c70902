"""Every measurement: admitting a case, holding a contest, and profiling."""
