"""What a run stores, and reading it back. Nothing here needs a device."""
