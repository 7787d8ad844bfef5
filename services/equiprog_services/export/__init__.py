"""Handing a model over."""
