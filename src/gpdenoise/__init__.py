"""Fast image denoising on a CPU, with error bars."""
