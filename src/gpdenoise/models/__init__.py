"""Models, their file, and the built-in ones."""
