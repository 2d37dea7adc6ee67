"""Gaussian process stages that refine the initial estimates."""
