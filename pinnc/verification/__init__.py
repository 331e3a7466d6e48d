"""The method of manufactured solutions. `reference` and `numeric` share no code with the compiled path."""
