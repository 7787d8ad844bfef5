"""A first study file for a table, with the reasons for each proposal."""
