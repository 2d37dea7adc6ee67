"""The blind network: its scenes, its simulated instruments, its shape and its training."""
