"""MRC and HDF5."""

import json
from io import StringIO
from pathlib import Path

import h5py
import hdf5plugin
import mrcfile
import numpy as np
import pytest
import tifffile
from command import CLEAN, expected, files, noisy
from numpy.testing import assert_allclose, assert_array_equal

from gpdenoise import io

SAMPLES = Path(__file__).parents[2] / "shared/data/formats/instruments"
STACK = noisy(3).astype(np.uint16)
GIVEN = ("--sigma", "10")


@pytest.fixture(params=[False, True], ids=["held", "streamed"])
def either_way(request, monkeypatch):
    if request.param:
        monkeypatch.setattr(io, "STREAM_ABOVE", 0)


def is_denoised(array):
    return np.std(array - CLEAN) < 3


@pytest.mark.parametrize("dtype", ["<i2", ">u2", "<f2", ">f4"])
def test_mrc_keeps_its_header_and_gets_new_statistics(run, either_way, dtype):
    with mrcfile.new("a.mrc", STACK.astype(dtype)) as file:
        file.voxel_size, file.header.origin, file.header.exttyp = (1.5, 1.5, 3), (1, 2, 3), b"SERI"
        file.set_extended_header(np.arange(10, dtype=np.uint8))
    run("a.mrc", *GIVEN)
    assert mrcfile.validate("a.denoised.mrc", StringIO()) or dtype == "<f2"  # Its sums overflow.
    with mrcfile.open("a.mrc") as old, mrcfile.open("a.denoised.mrc") as new:
        assert new.data.dtype == dtype
        assert_allclose(new.data, expected(STACK, axes="ZYX"), atol=1)
        assert new.extended_header.tobytes() == old.extended_header.tobytes()
        changed = {
            name for name in old.header.dtype.names if np.any(old.header[name] != new.header[name])
        }
        assert changed == {"dmin", "dmax", "rms", "dmean", "nlabl", "label"}
        assert new.get_labels()[0] == old.get_labels()[0]
    assert "already made" in run("a.mrc", *GIVEN).err


def test_mrc_axes_follow_the_space_group_and_the_name(tmp_path):
    def axes(name, data, is_stack=False):
        with mrcfile.new(tmp_path / name, data, "gzip" if "gz" in name else None, True) as file:
            if is_stack:
                file.set_image_stack()
        return io.read(tmp_path / name).images[0].axes

    assert axes("a.mrc", STACK[0]) == "YX"
    assert axes("a.map.gz", STACK) == "ZYX"
    assert axes("a.mrc", STACK, is_stack=True) == axes("a.mrcs", STACK) == "IYX"
    assert axes("a.mrc", np.stack([STACK] * 2)) == "IZYX"


def test_imods_unsigned_bytes_without_stamps_and_with_all_labels_used(run):
    with mrcfile.new("a.mrc", np.tile(noisy(), 64).astype(np.uint8).view(np.int8)) as file:
        for number in range(9):
            file.add_label(f"step {number}")
    data = bytearray(Path("a.mrc").read_bytes())
    data[152:156], data[208:216] = b"IMOD", bytes(8)
    Path("a.mrc").write_bytes(data)
    assert "dropped the last labels" in run("a.mrc", *GIVEN).err
    result = np.fromfile("a.denoised.mrc", np.uint8, offset=1024).reshape(32, 64, 32)
    assert is_denoised(result.swapaxes(0, 1))


def test_counts_in_mrc_become_floats_and_stay_zipped(run):
    mrcfile.write("a.mrc.gz", np.random.default_rng(0).poisson(CLEAN / 100).astype(np.int8))
    run("a.mrc.gz", "--noise", "poisson")
    with mrcfile.open("a.denoised.mrc.gz") as file:
        assert isinstance(file, mrcfile.gzipmrcfile.GzipMrcFile)
        assert file.data.dtype == np.float32
        assert np.std(file.data - CLEAN / 100) < 0.4


@pytest.mark.parametrize("suffix", ["mrc", "h5"])
def test_a_tiff_goes_in_and_comes_out(run, suffix):
    tifffile.imwrite(
        "a.ome.tif", STACK, metadata={"axes": "ZYX", "PhysicalSizeX": 2, "PhysicalSizeY": 2}
    )
    run("a.ome.tif", "-o", f"b.{suffix}", *GIVEN)
    image = io.read(Path(f"b.{suffix}")).images[0]
    assert image.axes == "ZYX"
    if suffix == "mrc":
        assert mrcfile.validate("b.mrc", StringIO())
        assert image.pixel_size == pytest.approx((2e-6, 2e-6))
    run(f"b.{suffix}", "-o", "c.tif", "--strength", "0")
    assert is_denoised(tifffile.imread("c.tif"))


def write_nexus(name, data=STACK):
    with h5py.File(name, "w", userblock_size=512) as file:
        frames = file.create_dataset("entry/detector/data", data=data, **hdf5plugin.Bitshuffle())
        frames.attrs["units"] = "counts"
        file["entry/detector/flat"] = STACK[0]
        group = file.create_group("entry/data")
        group.attrs.update({"NX_class": "NXdata", "signal": "counts", "axes": ["angle", ".", "."]})
        group["counts"], group["angle"] = frames, [0.0, 1, 2]
        group["angle"].make_scale()
        frames.dims[0].attach_scale(group["angle"])
        file["entry/title"], file["entry/last"] = "Sample", h5py.SoftLink("/entry/data/counts")
    with Path(name).open("r+b") as file:
        file.write(b"The user's own")


@pytest.mark.parametrize("options", [(), ("--dtype", "float32")])
def test_in_nexus_only_the_signal_changes(run, either_way, options):
    write_nexus("a.nxs")
    before = Path("a.nxs").read_bytes()
    run("a.nxs", *GIVEN, *options)
    assert Path("a.nxs").read_bytes() == before
    assert Path("a.denoised.nxs").read_bytes().startswith(b"The user's own")
    with h5py.File("a.denoised.nxs") as file:
        frames = file["entry/data/counts"]
        assert frames == file["entry/detector/data"] == file["entry/last"]
        assert_allclose(frames, expected(STACK, axes="TYX"), atol=0.001 if options else 1)
        assert (frames.attrs["units"], frames.dims[0][0]) == ("counts", file["entry/data/angle"])
        assert_array_equal(file["entry/detector/flat"], STACK[0])
        assert file["entry/title"][()] == b"Sample"
    assert "already made" in run("a.nxs", *GIVEN, *options).err


def test_unclear_datasets_are_listed_and_can_be_named(run):
    with h5py.File("a.h5", "w") as file:
        file["raw/a"], file["raw/b"], file["mask"], file["table"] = *STACK, np.eye(4)
    said = run("a.h5", status=1).err
    assert "/mask (32 × 32), /raw/a (32 × 32), /raw/b (32 × 32); name each with --dataset" in said
    assert "no image at '/c'" in run("a.h5", "--dataset", "c", status=1).err
    run("a.h5", "--dataset", "raw/*", *GIVEN)
    with h5py.File("a.denoised.h5") as file:
        assert [is_denoised(file[name][()]) for name in ("raw/a", "raw/b", "mask")] == [1, 1, 0]
    assert "other settings" in run("a.h5", "--dataset", "mask", *GIVEN, status=1).err


def test_axes_and_blanks_come_from_each_convention(tmp_path):
    def image_of(name, data, own=(), group=()):
        with h5py.File(tmp_path / "a.h5", "w") as file:
            file[name], file["curve"] = data, np.arange(100)
            file[name].attrs.update(own)
            file[name].parent.attrs.update(group)
        (image,) = io.read(tmp_path / "a.h5").images
        return image

    tags = json.dumps({"axes": [{"key": key} for key in "tyx"]})
    assert image_of("Data/Image/0a1b/Data", STACK.T).axes == "YXT"
    assert image_of("a/data", STACK[None], group={"emd_group_type": 1}).axes == "IIYX"
    assert image_of("a", STACK, {"axistags": tags}).axes == "TYX"
    assert image_of("a", STACK.T, {"CLASS": np.bytes_("IMAGE")}).colour == "RGB"
    assert image_of("a", STACK, {"_FillValue": np.uint16(7)}).blank == 7


@pytest.mark.parametrize(
    ("names", "axes"),
    [(("x", "y", "t"), "XYT"), (("", "", "Energy loss"), "YXC"), (("Time", "", ""), "TYX")],
)
@pytest.mark.parametrize("kind", ["emd", "hspy"])
def test_electron_microscopy_names_its_axes_beside_the_data(tmp_path, kind, names, axes):
    with h5py.File(tmp_path / f"a.{kind}", "w") as file:
        group = file.create_group("Experiments/a")
        group["data"], group["original_metadata/gain"] = np.ones((8, 8, 8)), STACK[0]
        group.attrs.update({"emd_group_type": 1} if kind == "emd" else {})
        for at, name in enumerate(names):
            key = f"dim{at + 1}" if kind == "emd" else f"axis-{at}"
            group.create_dataset(key, data=[0, 1]).attrs["name"] = name
    assert [image.axes for image in io.read(tmp_path / f"a.{kind}").images] == [axes]


def test_imaris_is_denoised_inside_its_padding_and_its_levels_are_rebuilt(run, either_way):
    stack = noisy(4).astype(np.uint16)
    with h5py.File("a.ims", "w") as file:
        file.attrs["ImarisDataSet"] = np.frombuffer(b"ImarisDataSet", "S1")
        for level, channel in np.ndindex(2, 2):
            group = file.create_group(
                f"DataSet/ResolutionLevel {level}/TimePoint 0/Channel {channel}"
            )
            data = stack[:, :: level + 1, :: level + 1]
            group.create_dataset("Data", data=np.pad(data, (0, 4)), chunks=(2, 8, 8), compression=2)
            for axis, length in zip("ZYX", data.shape, strict=True):
                group.attrs[f"ImageSize{axis}"] = np.frombuffer(b"%d" % length, "S1")
        file["Thumbnail/Data"] = np.zeros((32, 128), np.uint8)
    run("a.ims", *GIVEN)
    with h5py.File("a.denoised.ims") as file:
        fine, coarse = (
            file[f"DataSet/ResolutionLevel {n}/TimePoint 0/Channel 1/Data"][()] for n in "01"
        )
    assert_allclose(fine, np.pad(expected(stack, axes="ZYX"), (0, 4)), atol=1)
    means = fine[:4, :32, :32].reshape(4, 16, 2, 16, 2).mean((2, 4))
    assert_allclose(coarse, np.pad(means, (0, 4)), atol=0.5)


@pytest.mark.parametrize("kind", ["link", "virtual", "external"])
def test_an_image_in_other_files_is_refused_and_those_are_left_alone(run, kind):
    with h5py.File("frames.h5", "w") as file:
        file["data"] = STACK
    before = Path("frames.h5").read_bytes()
    with h5py.File("a.h5", "w") as file:
        group = file.create_group("entry")
        group.attrs["NX_class"] = "NXdata"
        if kind == "link":
            group["data_000001"] = h5py.ExternalLink("frames.h5", "data")
        elif kind == "virtual":
            layout = h5py.VirtualLayout(STACK.shape, STACK.dtype)
            layout[:] = h5py.VirtualSource("frames.h5", "data", STACK.shape)
            group.create_virtual_dataset("data", layout)
        else:
            group.create_dataset("data", (32, 32), "u1", external=[("frames.h5", 0, 1024)])
    assert "in other files" in run("a.h5", status=1).err
    name = "entry/data_000001" if kind == "link" else "entry/data"
    assert "in other files" in run("a.h5", "--dataset", name, status=1).err
    assert Path("frames.h5").read_bytes() == before


def test_a_vast_dataset_that_was_never_written_is_refused(run):
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("a", (1000, 10**4, 10**4), "u1", chunks=(1, 100, 100))
    assert "never written" in run("a.h5", status=1).err


@pytest.mark.parametrize("name", ["a.mrc", "a.nxs"])
@pytest.mark.parametrize("share", [0.05, 0.99])
def test_a_file_that_is_cut_short_is_refused(run, name, share):
    mrcfile.write(name, STACK) if name == "a.mrc" else write_nexus(name)
    whole = Path(name).read_bytes()
    Path(name).write_bytes(whole[: int(share * len(whole))])
    assert "cannot be read as" in run(name, status=1).err
    assert files() == [name]


@pytest.mark.skipif(not SAMPLES.exists(), reason="needs the samples")
def test_a_microscopes_own_mrc_comes_back(run):
    run(str(SAMPLES / "HAADFscan.mrc"), "-o", "b.mrc", "--strength", "0")
    assert Path("b.mrc").read_bytes()[1024:] == (SAMPLES / "HAADFscan.mrc").read_bytes()[1024:]
