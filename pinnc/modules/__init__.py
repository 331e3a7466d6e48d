"""A problem, or one expression, as a `torch.nn.Module` for a training loop of the user's own."""
