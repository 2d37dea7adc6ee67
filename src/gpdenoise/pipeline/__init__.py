"""Axes, colour, tiling, threads, and running a recipe."""
