"""A compiler from equations to physics-informed neural networks."""
