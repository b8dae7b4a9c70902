"""Finding and identifying the IREE tools, the backend table, and looking into a vmfb."""
