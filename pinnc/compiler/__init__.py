"""The passes from a System to a Plan. They use SymPy and NumPy, never torch."""
