"""Matching, gathering, aggregation and the vector primitives under them."""
