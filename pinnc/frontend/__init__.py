"""Text and SymPy objects become one syntax tree, which `resolve` turns into a `System`."""
