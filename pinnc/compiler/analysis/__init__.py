"""What can be learned about a problem without solving it."""
