"""Other libraries on the benchmark's problems. Each `run_*` module is a program that prints a trace."""
