"""Whether an answer is right. Builds and runs share this, so that they judge alike."""
