"""Files that are cut short, or that claim more than they hold, in every format."""

import struct
import subprocess
import sys
import zlib
from functools import partial
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
import rasterio
import tifffile
from astropy.io import fits
from command import save
from PIL import Image
from pydicom.uid import RLELossless

from gpdenoise import io

STACK = np.random.default_rng(0).integers(255, size=(10, 24, 24), dtype="u1")
PLANE = STACK[0]
pytestmark = pytest.mark.filterwarnings("ignore")


def pages(path, **options):
    first, *rest = map(Image.fromarray, STACK)
    first.save(path, save_all=True, append_images=rest, **options)


def geotiff(path, driver):
    with rasterio.open(
        path, "w", driver, 24, 24, 1, dtype="uint8", crs="EPSG:4326", nodata=7
    ) as file:
        file.write(PLANE, 1)
        file.update_tags(note="written after the pixels")


def dicom(path, syntax=None):
    dataset = pydicom.dcmread(Path(pydicom.__file__).parent / "data/test_files/MR_small.dcm")
    del dataset[0xFFFCFFFC]  # padding
    if syntax:
        dataset.compress(syntax)
    dataset.save_as(path)


def several_hdus(path, kind=fits.ImageHDU):
    full = np.resize(STACK, (48, 60))  # a whole number of records, so that the end is no padding
    fits.HDUList([fits.PrimaryHDU(), kind(full), fits.ImageHDU(full, name="ERR")]).writeto(path)


def nifti(path):
    nibabel.save(nibabel.Nifti1Image(STACK, np.eye(4)), path)


def profiled_bmp(path):
    io.write(path, io.Document(io.format_of(path), [io.picture(PLANE)], io.Metadata(bytes(99))))


tiff = partial(tifffile.imwrite, data=STACK)
picture = partial(save, pixels=PLANE)
WRITERS = {
    "shaped.tif": tiff,
    "generic.tif": partial(tiff, metadata=None),
    "one directory.tif": partial(tiff, truncate=True),
    "big.tif": partial(tiff, bigtiff=True, byteorder=">", compression="zlib", tile=(16, 16)),
    "imagej.tif": partial(tiff, kind="imagej"),
    "a.ome.tif": partial(tiff, kind="ome"),
    "pillow.tif": pages,
    "libtiff.tif": partial(pages, compression="tiff_lzw", description="at the end of the file"),
    "gdal.tif": partial(geotiff, driver="GTiff"),
    "a.png": picture,
    "a.jpg": picture,
    "progressive.jpg": partial(picture, progressive=True),
    "a.webp": partial(picture, xmp=b"at the end of the file"),
    "a.bmp": picture,
    "profile.bmp": profiled_bmp,
    "a.pgm": picture,
    "a.npy": partial(np.save, arr=STACK),
    "a.nii": nifti,
    "a.nii.gz": nifti,
    "a.fits": several_hdus,
    "a.fits.gz": several_hdus,
    "a.fits.fz": partial(several_hdus, kind=fits.CompImageHDU),
    "a.dcm": dicom,
    "rle.dcm": partial(dicom, syntax=RLELossless),
}
# Bytes at the end that nothing points to, or that only close a list.
SPARE = {"shaped.tif": 16, "generic.tif": 16, "imagej.tif": 16, "pillow.tif": 16, "rle.dcm": 8}
SPARE |= {"libtiff.tif": 16}


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_cut_anywhere_is_refused(name, tmp_path):
    path = tmp_path / name
    WRITERS[name](path)
    whole = path.read_bytes()
    io.read(path)
    end = len(whole) - SPARE.get(name, 0)
    for length in [*np.linspace(0.07, 0.99, 11) * end, end - 20, end - 3, end - 1]:
        path.write_bytes(whole[: int(length)])
        for stream_above in (None, 0):
            with pytest.raises(io.FileError, match=r"cannot be read as|is not a"):
                io.read(path, stream=True, stream_above=stream_above)


def test_a_jpeg_that_was_cut_and_then_closed_is_refused(tmp_path):
    save(path := tmp_path / "a.jpg", STACK.reshape(48, -1))
    path.write_bytes(path.read_bytes()[:-400] + b"\xff\xd9")
    with pytest.raises(io.FileError, match="truncated"):
        io.read(path)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_a_tiny_file_that_claims_a_vast_image_is_refused_without_making_room(tmp_path):
    side = 31_000

    def patch(name, find, form, *values):
        WRITERS[name](tmp_path / name)
        data = bytearray((tmp_path / name).read_bytes())
        struct.pack_into(form, data, data.index(find) if isinstance(find, bytes) else find, *values)
        if name == "a.png":
            data[29:33] = zlib.crc32(data[12:29]).to_bytes(4)
        (tmp_path / name).write_bytes(data)

    patch("a.png", 16, ">II", side, side)
    for name in ("a.jpg", "progressive.jpg"):
        patch(name, b"\0\x18\0\x18", ">HH", side, side)
    patch("a.bmp", 18, "<ii", side, side)
    patch("a.webp", 24, "<HxH", side - 1, side - 1)
    patch("a.pgm", 3, "16s", b"%d %d 255\n" % (side, side))
    patch("a.npy", b"(10, ", "18s", b"(%d, %d), }" % (side, side))
    patch("a.nii", 42, "<3h", 1, side, side)
    header = fits.PrimaryHDU(PLANE).header
    header.update(NAXIS1=side, NAXIS2=side)
    (tmp_path / "a.fits").write_text(header.tostring() + " " * 2880)
    for syntax in (None, RLELossless, pydicom.uid.JPEG2000Lossless):
        sample = "MR_small_jp2klossless" if syntax == pydicom.uid.JPEG2000Lossless else "MR_small"
        dataset = pydicom.dcmread(Path(pydicom.__file__).parent / f"data/test_files/{sample}.dcm")
        if syntax == RLELossless:
            dataset.compress(syntax)
        dataset.Rows = dataset.Columns = side
        dataset.save_as(tmp_path / f"{syntax}.dcm")
    for compression in (None, "zlib", "zstd", "jpeg"):
        for rows in (24, side):
            tifffile.imwrite(
                path := tmp_path / f"{compression}{rows}.tif", PLANE, compression=compression
            )
            with tifffile.TiffFile(path, mode="r+") as file:
                for tag, value in {256: side, 257: side, 278: rows}.items():
                    file.pages.first.tags[tag].overwrite(value)
    script = """if True:
        import pathlib, sys
        from gpdenoise import io
        from gpdenoise.io import dicom, fits, nifti
        def peak():
            return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1024
        for path in pathlib.Path(sys.argv[1]).iterdir():
            before = peak()
            try:
                io.read(path)
            except io.FileError:
                print(path.name, round(peak() - before))
    """
    done = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True)
    megabytes = dict(map(str.split, done.stdout.splitlines()))
    assert set(megabytes) == {path.name for path in tmp_path.iterdir()}, done.stderr
    assert max(map(int, megabytes.values())) < 100, megabytes
