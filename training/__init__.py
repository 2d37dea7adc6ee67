"""Rebuild the built-in networks and models: `python -m training --help`."""
