"""Models fitted to one class of image: their scores, their speed and their honesty."""
