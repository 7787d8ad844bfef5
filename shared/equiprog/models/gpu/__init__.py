"""Many networks, stacked into one set of tensors and trained together."""
