"""A model to use: its folder, its card, and its predictions for new rows."""
