"""Expressions and lines evaluated on a solution that is known only as functions, whichever solver found it."""
