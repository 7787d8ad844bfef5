"""Plans a study as jobs, and runs them."""
