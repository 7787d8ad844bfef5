"""From a user's files to a cohort, and to the inputs that models read."""
