"""Self-contained HTML pages that show what was done to an image, a batch or a model."""
