"""Ridge logistic regression."""
