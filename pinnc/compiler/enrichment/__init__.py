"""Terms for the places where a solution is not smooth, from the principal part of the operator there."""
