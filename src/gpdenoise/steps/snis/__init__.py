"""Estimates made from examples of the image's own class."""
