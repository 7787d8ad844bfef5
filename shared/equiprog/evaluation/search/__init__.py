"""The search for groups that the model fails, and that nobody named."""
