"""Every format, in the order in which their signatures are tried."""

from gpdenoise.io import extras
from gpdenoise.io.bmp import BMP
from gpdenoise.io.jpeg import JPEG
from gpdenoise.io.npy import NPY
from gpdenoise.io.png import PNG
from gpdenoise.io.pnm import PNM
from gpdenoise.io.tiff import TIFF
from gpdenoise.io.webp import WEBP

# MRC starts with any numbers, DICOM's preamble may imitate TIFF, and AVIF shares a brand with HEIC.
FORMATS = (
    *(PNG, JPEG, extras.MRC, extras.DICOM, TIFF, WEBP, BMP, PNM),
    *(extras.AVIF, extras.HEIC, extras.JXL, extras.DNG, extras.RAW),
    *(extras.NIFTI, extras.FITS, extras.HDF5, extras.CZI, extras.LIF, extras.ND2),
    *(NPY, extras.ZARR),
)
