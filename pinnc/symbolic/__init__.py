"""The SymPy nodes in which a problem is stated."""
