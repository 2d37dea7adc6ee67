"""The public functions, and all checking of their arguments."""
