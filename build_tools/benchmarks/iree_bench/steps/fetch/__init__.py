"""Getting a source file onto this machine, unpacked and checked."""
