"""A model as named nodes and tensors, whatever its format."""
