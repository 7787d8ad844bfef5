"""What a table's cells and columns hold."""
