"""Repairs of an existing score, whose model cannot be trained again."""
