"""Rebuild the built-in networks and models: `python -m gpdenoise.training --help`."""
