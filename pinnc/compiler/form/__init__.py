"""The weak form of a steady problem, for functions that may jump between cells. No basis or partition is in it."""
