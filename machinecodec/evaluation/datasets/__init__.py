"""Data sets, read as they are distributed."""
