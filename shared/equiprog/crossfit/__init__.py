"""Cross-fitting: models trained on four fifths of the patients, and combined on what each did not see."""
