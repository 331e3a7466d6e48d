"""What pinnc says about a problem and about a solution, as plain text."""
