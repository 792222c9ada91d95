"""Rate-task evaluation. Curves, BD-Rate, plots and reports need no torch."""
