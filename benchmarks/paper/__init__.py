"""Reproduce the GP paper."""
