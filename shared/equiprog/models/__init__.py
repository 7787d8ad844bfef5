"""The kinds of model, and their training."""
