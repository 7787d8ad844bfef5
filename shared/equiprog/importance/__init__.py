"""Which variables a model relies on, by SHAP values."""
