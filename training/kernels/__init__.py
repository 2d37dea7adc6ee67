"""Fit the GP paper's stages, whose kernels are learned."""
