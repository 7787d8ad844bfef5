"""Turns private results into shareable ones."""
