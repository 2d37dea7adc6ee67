import re

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image
from tifffile import TiffFile, TiffWriter, imwrite

from gpdenoise import io


def ramp(*shape, dtype="u2"):
    return (np.arange(np.prod(shape)) % 100).reshape(shape).astype(dtype)


@pytest.fixture
def source(tmp_path):
    return tmp_path / "a.tif"


@pytest.fixture
def rewrite(source):
    """Add one to every pixel of `source`; give the document and the new file."""
    opened = []

    def run(dtype=None):
        document = io.read(source)
        document.images = [image.holding(image.pixels + 1, dtype) for image in document.images]
        io.write(source.with_name("b.tif"), document)
        opened.append(TiffFile(source.with_name("b.tif")))
        return document, opened[-1]

    yield run
    for tiff in opened:
        tiff.close()


@pytest.mark.parametrize(
    ("data", "options", "axes"),
    [
        (ramp(6, 7, dtype="f2"), {"byteorder": ">"}, "YX"),
        (ramp(6, 7, dtype="f8"), {"bigtiff": True, "compression": "zstd"}, "YX"),
        (ramp(40, 37, dtype="i2"), {"tile": (16, 32), "compression": "lzw", "predictor": 2}, "YX"),
        (ramp(6, 7), {"bitspersample": 12}, "YX"),
        (ramp(6, 7, dtype="u1"), {"photometric": "miniswhite"}, "YX"),
        (ramp(6, 7, 1), {}, "YX"),
        (ramp(1, 7), {}, "YX"),
        (ramp(3, 6, 7), {"photometric": "rgb", "planarconfig": "separate"}, "SYX"),
        (ramp(6, 7, 4, dtype="u1"), {"photometric": "separated"}, "YXC"),
        (ramp(6, 7, 3), {"photometric": "minisblack", "planarconfig": "contig"}, "YXC"),
        (ramp(5, 6, 7), {"metadata": None}, "IYX"),
        (ramp(5, 6, 7), {"truncate": True}, "IYX"),
        (ramp(5, 6, 7), {"volumetric": True, "metadata": None}, "ZYX"),
        (ramp(2, 5, 6, 7), {}, "IIYX"),
        (ramp(2, 1, 5, 6, 7), {"metadata": {"axes": "TCZYX"}}, "TZYX"),
        (ramp(2, 6, 7, 3, dtype="u1"), {"imagej": True, "metadata": {"axes": "TYXS"}}, "TYXS"),
        (ramp(5, 6, 7), {"imagej": True, "truncate": True, "metadata": {"axes": "ZYX"}}, "ZYX"),
    ],
)
def test_type_layout_and_compression_are_kept(data, options, axes, source, rewrite):
    imwrite(source, data, **options)
    document, new = rewrite()
    assert document.images[0].axes == axes
    assert_array_equal(new.asarray(), tifffile.imread(source) + 1, strict=True)
    with TiffFile(source) as old:
        assert (new.byteorder, new.is_bigtiff) == (old.byteorder, old.is_bigtiff)
        for name in ("compression", "predictor", "tile", "photometric", "bitspersample", "shape"):
            assert getattr(new.pages.first, name) == getattr(old.pages.first, name)


@pytest.mark.parametrize("byteorder", "<>")
def test_imagej_metadata_is_kept(byteorder, source, rewrite):
    data = ramp(2, 5, 3, 6, 7)
    metadata = {"axes": "TZCYX", "spacing": 0.5, "unit": "um", "Info": "µ", "Labels": ["a"] * 30}
    imwrite(source, data, imagej=True, byteorder=byteorder, resolution=(4, 2.5), metadata=metadata)
    document, new = rewrite()
    assert document.notes == []
    assert document.images[0].axes == new.series[0].axes == "TZCYX"
    assert new.pages.first.resolution == (4, 2.5)
    with TiffFile(source) as old:
        assert new.imagej_metadata == old.imagej_metadata
    # As ImageJ reads it: all planes in one block.
    stored = np.fromfile(
        new.filehandle.path, byteorder + "u2", data.size, offset=new.pages.first.dataoffsets[0]
    )
    assert_array_equal(stored, data.ravel() + 1)


@pytest.mark.parametrize("dtype", [None, "float32"])
def test_ome_keeps_every_series_and_points_at_itself(dtype, source, rewrite):
    stack, plane = ramp(2, 5, 6, 7), ramp(8, 9)
    with TiffWriter(source, ome=True) as writer:
        channels = {"Name": ["DAPI", "µ<GFP>"]}
        writer.write(stack, metadata={"axes": "CZYX", "PhysicalSizeX": 0.2, "Channel": channels})
        writer.write(plane, subifds=1)
        writer.write(plane[::2, ::2], subfiletype=1)
    xml = tifffile.tiffcomment(source)
    old_id = tifffile.xml2dict(xml)["OME"]["UUID"]
    reference = f'PlaneCount="10"><UUID FileName="a.tif">{old_id}</UUID></TiffData>'
    assert 'PlaneCount="10"/>' in xml
    tifffile.tiffcomment(source, xml.replace('PlaneCount="10"/>', reference).encode())
    document, new = rewrite(dtype)
    assert document.notes == ["dropped the pyramid levels and other sub-images"]
    assert [series.axes for series in new.series] == ["CZYX", "YX"]
    for series, data in zip(new.series, (stack, plane), strict=True):
        assert_array_equal(series.asarray(), (data + 1).astype(dtype or "u2"), strict=True)
    assert old_id not in new.ome_metadata
    assert "a.tif" not in new.ome_metadata
    pixels = tifffile.xml2dict(new.ome_metadata)["OME"]["Image"][0]["Pixels"]
    assert (pixels["PhysicalSizeX"], pixels["Type"]) == (0.2, "float" if dtype else "uint16")
    assert pixels["Channel"][1]["Name"] == "µ<GFP>"


def test_pages_keep_their_order_and_own_tags_but_thumbnails_go(source, rewrite):
    pages = [ramp(16, 20), ramp(8, 10), ramp(16, 20) * 2, ramp(5, 5, dtype="f4")]
    with TiffWriter(source, shaped=False) as writer:
        writer.write(ramp(3, 3), subfiletype=1)
        for i, page in enumerate(pages):
            writer.write(page, description=f"page {i}", extratags=[(65000, "2I", 1, (i, 7), True)])
    document, new = rewrite()
    assert document.notes == ["dropped the reduced-size pages"]
    for i, (page, data) in enumerate(zip(new.pages, pages, strict=True)):
        assert_array_equal(page.asarray(), data + 1, strict=True)
        assert (page.aspage().description, page.aspage().tags[65000].value) == (f"page {i}", (i, 7))


@pytest.mark.parametrize("extra", ["unassalpha", "assocalpha"])
@pytest.mark.parametrize(
    ("photometric", "count"), [("minisblack", 2), ("rgb", 4), ("separated", 5)]
)
def test_alpha_is_not_among_the_pixels(photometric, count, extra, source, rewrite):
    data = ramp(6, 7, count)
    imwrite(source, data, photometric=photometric, planarconfig="contig", extrasamples=[extra])
    _, new = rewrite()
    assert_array_equal(new.asarray() - data, np.ones_like(data) * ([1] * (count - 1) + [0]))
    assert new.pages.first.extrasamples == (tifffile.EXTRASAMPLE[extra.upper()],)


@pytest.mark.parametrize(("imagej", "dtype"), [(False, "u1"), (True, "u1"), (True, "u2")])
def test_a_palette_is_expanded_unless_it_only_displays_measurements(imagej, dtype, source, rewrite):
    indices = ramp(6, 7, dtype=dtype)
    colours = np.random.default_rng(0).integers(250, size=(3, 256), dtype="u2")
    imwrite(source, indices, colormap=colours * 257, imagej=imagej)
    _, new = rewrite()
    assert_array_equal(new.asarray(), (indices if imagej else colours.T[indices]) + 1)
    assert_array_equal(new.pages.first.colormap, colours * 257 if imagej else None)


def test_lossy_compression_is_not_applied_again(source, rewrite):
    imwrite(source, ramp(16, 16, 3, dtype="u1"), compression="jpeg")
    document, new = rewrite()
    assert document.notes == ["JPEG compression replaced by lossless Deflate"]
    assert new.pages.first.photometric == tifffile.PHOTOMETRIC.RGB
    assert_array_equal(new.asarray(), tifffile.imread(source) + 1)


@pytest.mark.parametrize("bigtiff", [False, True])
@pytest.mark.parametrize("byteorder", "<>")
def test_exif_directories_are_written_in_every_kind_of_tiff(byteorder, bigtiff, source):
    exif = Image.Exif()
    exif[34665] = {34855: 6400, 36867: "2020:01:02 03:04:05"}
    imwrite(source, ramp(6, 7), byteorder=byteorder, bigtiff=bigtiff)
    document = io.read(source)
    document.metadata.exif = exif.tobytes()[6:]
    io.write(source, document, overwrite=True)
    io.write(source, io.read(source), overwrite=True)
    with TiffFile(source) as tiff:
        found = tiff.pages.first.tags["ExifTag"].value
    assert found == {"ISOSpeedRatings": 6400, "DateTimeOriginal": "2020:01:02 03:04:05"}


@pytest.mark.parametrize("at", [0, 1, 3])
@pytest.mark.parametrize("odd", [np.eye(6, 7, dtype=bool), ramp(6, 7, dtype="c8")])
def test_a_page_that_cannot_be_denoised_is_copied(odd, at, source, rewrite):
    pages = [ramp(6, 7)] * 3
    with TiffWriter(source, kind="generic") as writer:
        for page in [*pages[:at], odd, *pages[at:]]:
            writer.write(page)
    _, new = rewrite()
    assert len(new.pages) == 4
    for index, page in enumerate(new.pages):
        assert_array_equal(page.asarray(), odd if index == at else pages[0] + 1, strict=True)


def test_a_fax_page_among_grey_ones_is_kept(source, rewrite):
    text = np.eye(16, dtype=bool)
    frames = [Image.fromarray(ramp(16, 16, dtype="u1")), Image.fromarray(text)]
    frames[1].encoderinfo = {"compression": "group4"}
    frames[0].save(source, save_all=True, append_images=frames[1:], compression="tiff_lzw")
    assert_array_equal(rewrite()[1].pages[1].asarray(), text)
    with pytest.raises(io.FileError, match="1-bit pages that PNG cannot hold"):
        io.convert(io.read(source), io.PNG)


@pytest.mark.parametrize("keeps_original", [False, True])
def test_a_renamed_micro_manager_file_gives_its_own_planes(keeps_original, source, rewrite):
    old = source.with_name("MMStack_Pos0.ome.tif")
    for path, stack in ((source, ramp(5, 6, 7)), (old, ramp(5, 6, 7) * 0))[: 1 + keeps_original]:
        imwrite(path, stack, kind="ome", metadata={"axes": "ZYX"})
        xml = re.sub(' UUID="[^"]*"', "", tifffile.tiffcomment(path))
        reference = f'PlaneCount="5"><UUID FileName="{old.name}">urn:uuid:1</UUID></TiffData>'
        tifffile.tiffcomment(path, xml.replace('PlaneCount="5"/>', reference))
    document, new = rewrite()
    assert document.images[0].axes == new.series[0].axes == "ZYX"
    assert_array_equal(new.asarray(), ramp(5, 6, 7) + 1)


def test_an_acquisition_that_was_stopped_keeps_the_planes_it_has(source, rewrite):
    imwrite(source, ramp(2, 5, 6, 7), kind="ome", metadata={"axes": "TZYX"})
    xml = tifffile.tiffcomment(source).replace('SizeT="2"', 'SizeT="1000"')
    tifffile.tiffcomment(source, xml)
    document, new = rewrite()
    assert (document.images[0].axes, document.images[0].pixels.shape) == ("TZYX", (2, 5, 6, 7))
    assert_array_equal(new.asarray()[:2], ramp(2, 5, 6, 7) + 1)


def test_associated_alpha_is_divided_out_for_png(source):
    straight = np.full((6, 7, 4), 200, "u1")
    straight[..., 3] = np.linspace(0, 255, 7)
    stored = np.rint(straight * (straight[..., 3:] / 255)).astype("u1")
    stored[..., 3] = straight[..., 3]
    imwrite(source, stored, photometric="rgb", extrasamples=["assocalpha"])
    io.write(source.with_name("b.png"), io.convert(io.read(source), io.PNG))
    written = np.asarray(Image.open(source.with_name("b.png")))
    assert_array_equal(written[..., 3], straight[..., 3])
    assert np.abs(written[:, 1:, :3] - 200.0).max() <= 3


def test_white_stays_white_when_zero_was_white(source):
    imwrite(source, ramp(6, 7, dtype="u1"), photometric="miniswhite")
    io.write(source.with_name("b.png"), io.convert(io.read(source), io.PNG))
    assert_array_equal(Image.open(source.with_name("b.png")), Image.open(source))


def test_camera_raw_behind_a_thumbnail_is_not_taken_for_a_tiff(source):
    with TiffWriter(source, shaped=False) as writer:
        writer.write(ramp(4, 5, 3, dtype="u1"), subfiletype=1, subifds=1)
        writer.write(ramp(16, 20), photometric="cfa")
    with pytest.raises(io.FileError, match=r"raw file.*16-bit TIFF"):
        io.read(source)
