"""The time of each of a model's layers, in IREE and in another runtime."""
