"""The services: one job in, artifacts out."""
