"""DP for scikit-learn and imbalanced-learn."""
