"""Every format, in the order in which their signatures are tried."""

from gpdenoise.io.bmp import BMP
from gpdenoise.io.extras import DICOM, FITS, NIFTI, ZARR
from gpdenoise.io.jpeg import JPEG
from gpdenoise.io.npy import NPY
from gpdenoise.io.png import PNG
from gpdenoise.io.pnm import PNM
from gpdenoise.io.tiff import TIFF
from gpdenoise.io.webp import WEBP

# DICOM comes before TIFF, whose header its preamble may imitate.
FORMATS = (PNG, JPEG, DICOM, TIFF, WEBP, BMP, PNM, NIFTI, FITS, NPY, ZARR)
