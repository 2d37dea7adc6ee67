"""Train a model's network a little further, on a CPU and without PyTorch."""
