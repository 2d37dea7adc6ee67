"""The worker process: denoise each image sent to it, and time that itself."""

import os
import pickle
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from . import adapters
from .catalogue import METHODS, VOLUME_METHODS


def serve(name: str, threads: int) -> None:
    # Libraries may print, so replies take over the real standard output.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    method = (METHODS | VOLUME_METHODS)[name]
    denoise = getattr(adapters, method.adapter)(threads, **method.options)
    # A serial method is credited with its throughput on one copy of the image per core.
    copies = threads if method.serial else 1
    with ThreadPoolExecutor() as pool:
        while sys.stdin.buffer.peek(1):
            image, sigma = pickle.load(sys.stdin.buffer)
            start = time.perf_counter()
            others = [pool.submit(denoise, image, sigma) for _ in range(copies - 1)]
            result = denoise(image, sigma)
            for other in others:
                other.result()
            pickle.dump((result, (time.perf_counter() - start) / copies), replies)
            replies.flush()


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]))
