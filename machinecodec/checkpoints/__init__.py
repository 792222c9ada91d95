"""Reading and writing weights, importing published ones, and the shipped weights."""
