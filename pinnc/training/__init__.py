"""From a Plan to trained weights and an estimate of their error."""
