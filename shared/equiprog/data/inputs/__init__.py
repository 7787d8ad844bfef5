"""A cohort's rows, encoded for models."""
