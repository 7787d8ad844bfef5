"""A study's labelled rows: outcome, groups, features and folds."""
