"""The methods that a study compares, behind one registry."""
