"""Initial estimates: one module each."""
