"""The subgroup audit of any model's scores."""
