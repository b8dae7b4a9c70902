"""Where the result of a step is kept: the build directory, this machine, a shared server."""
