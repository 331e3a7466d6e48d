"""Trial functions: expressions in network outputs that meet conditions whatever the weights."""
