"""Axes, regions, tiles, blocks and threads, and running the steps over them."""
