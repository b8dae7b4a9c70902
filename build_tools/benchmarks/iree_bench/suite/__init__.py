"""From the arguments of the CMake rule to a checked plan."""
