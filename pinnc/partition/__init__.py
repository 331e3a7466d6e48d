"""A domain as cells: boxes of a k-d tree, cut by its boundary and by the surfaces on which its data jump."""
