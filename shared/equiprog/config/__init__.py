"""The study file, its presets and its schema."""
