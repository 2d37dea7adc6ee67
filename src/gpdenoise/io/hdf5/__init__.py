"""HDF5, through h5py. An output is a copy of its input, in which only the images are replaced."""

import hdf5plugin  # noqa: F401 (it registers the filters that detectors and Imaris use)

from gpdenoise.io.hdf5.reading import read
from gpdenoise.io.hdf5.writing import comments, write

stream = select = read

__all__ = ["comments", "read", "select", "stream", "write"]
