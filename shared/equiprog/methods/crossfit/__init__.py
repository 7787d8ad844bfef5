"""Cross-fitting: models trained on four fifths of the patients, and combined on the fifth that each did not see."""
