"""Tabular input (measurements, tables, points) and safe output."""
