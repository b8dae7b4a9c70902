"""Running and verifying the cases of a tree, and saying why one cannot run."""
