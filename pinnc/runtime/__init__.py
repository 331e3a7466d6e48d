"""Runs what the compiler planned, in torch: networks, their derivatives, residual rows and Jacobians."""
