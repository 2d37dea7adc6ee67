"""Camera raw: whatever LibRaw reads comes in, and goes out as a DNG or a developed picture."""

from gpdenoise.io.raw.developing import export
from gpdenoise.io.raw.dng import write
from gpdenoise.io.raw.reading import read
from gpdenoise.io.tiff_tags import read_history as comments

__all__ = ["comments", "export", "read", "write"]
