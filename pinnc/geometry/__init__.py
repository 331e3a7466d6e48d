"""Shapes, domains, their boundaries, and points in them."""
