"""The files of the results folder."""
