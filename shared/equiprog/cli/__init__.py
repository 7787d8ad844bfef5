"""The `equiprog` command."""
