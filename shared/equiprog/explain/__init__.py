"""SHAP values, and the importance of each variable."""
