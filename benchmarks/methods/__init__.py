"""The denoisers under comparison, each run in a process of its own.

Any of them can be called as `function(image, sigma) -> image`, grey or RGB, from 0 to 255:

    with Worker("ffdnet") as ffdnet:
        result = ffdnet(noisy, 25)

A peer is installed on first use.
"""

from .catalogue import METHODS, Method
from .client import Worker

__all__ = ["METHODS", "Method", "Worker"]
