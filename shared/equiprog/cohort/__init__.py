"""From a table to a cohort: outcome, groups, folds and encoding."""
