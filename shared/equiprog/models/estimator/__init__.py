"""The user's own scikit-learn classifier or pipeline, as a kind of model."""
