"""The nearest-neighbour search that samplers share."""
