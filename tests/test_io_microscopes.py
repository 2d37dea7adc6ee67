"""CZI, LIF and ND2, which become OME-TIFF. No library writes them, so the least of each is here."""

import struct
from pathlib import Path
from xml.etree import ElementTree

import czifile
import liffile
import numpy as np
import pytest
import tifffile
from command import expected, files, noisy
from numpy.testing import assert_allclose, assert_array_equal

from gpdenoise import io

SAMPLES = Path(__file__).parents[2] / "shared/data/formats/instruments"
DATA = noisy(2, 3, 2).astype(np.uint16)[..., :24]  # position, depth, channel, y, x
NAMES = ["DAPI", "<µ & b>"]
ESCAPED = ["DAPI", "&lt;µ &amp; b&gt;"]


def write_czi(name):
    def segment(kind, content):
        return struct.pack("<16s2q", kind, len(content), len(content)) + content

    distances = "".join(
        f'<Distance Id="{a}"><Value>{n}e-7</Value></Distance>'
        for a, n in zip("XYZ", "225", strict=True)
    )
    channels = "".join(
        f'<Channel Id="Channel:{i}" Name="{name}"/>' for i, name in enumerate(ESCAPED)
    )
    xml = (
        f"<ImageDocument><Metadata><Scaling><Items>{distances}</Items></Scaling><Information>"
        f"<Image><Dimensions><Channels>{channels}</Channels></Dimensions></Image>"
        "</Information></Metadata></ImageDocument>"
    ).encode()
    body, entries, start = (
        segment(b"ZISRAWMETADATA", struct.pack("<i252x", len(xml)) + xml),
        [],
        544,
    )
    for s, z, c in np.ndindex(DATA.shape[:3]):
        spans = {b"X": (100 * s, 24), b"Y": (0, 32), b"C": (c, 1), b"Z": (z + 5, 1), b"S": (s, 1)}
        entry = struct.pack("<2siq2i6xi", b"DV", 1, start + len(body), 0, 0, len(spans))
        entry += b"".join(struct.pack("<4s2ifi", a, at, n, 0, n) for a, (at, n) in spans.items())
        head = (struct.pack("<2iq", 0, 0, DATA[s, z, c].nbytes) + entry).ljust(256, b"\0")
        body += segment(b"ZISRAWSUBBLOCK", head + DATA[s, z, c].tobytes())
        entries.append(entry)
    header = struct.pack("<2i44x2q444x", 1, 0, start + len(body), start)
    directory = segment(b"ZISRAWDIRECTORY", struct.pack("<i124x", len(entries)) + b"".join(entries))
    Path(name).write_bytes(segment(b"ZISRAWFILE", header) + body + directory)


def write_lif(name, order=(10, 3, 0, 2, 1)):
    """`order` has Leica's number for each axis of `DATA`, and 0 for the channels."""
    data, lengths = np.ascontiguousarray(DATA), {1: 2e-7, 2: 2e-7, 3: 5e-7, 10: 1}
    dimensions = "".join(
        f'<DimensionDescription DimID="{axis}" NumberOfElements="{n}" Origin="0" Unit="m" '
        f'Length="{lengths[axis] * (n - 1)}" BytesInc="{stride}" BitInc="0"/>'
        for axis, n, stride in zip(order, data.shape, data.strides, strict=True)
        if axis
    )
    channels = "".join(
        '<ChannelDescription DataType="0" ChannelTag="0" Resolution="16" Min="0" Max="65535" '
        f'Unit="" NameOfMeasuredQuantity="" LUTName="Green" IsLUTInverted="0" BitInc="0" '
        f'BytesInc="{i * data.strides[2]}"><ChannelProperty><Key>DyeName</Key><Value>{dye}</Value>'
        "</ChannelProperty></ChannelDescription>"
        for i, dye in enumerate(ESCAPED)
    )
    tiles = "".join(f'<Tile FieldX="{i}" FieldY="0" PosX="{2 * i}e-5" PosY="0"/>' for i in range(2))
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="a"><Children><Element Name="Tiles">'
        f"<Data><Image><ImageDescription><Channels>{channels}</Channels>"
        f"<Dimensions>{dimensions}</Dimensions></ImageDescription>"
        f'<Attachment Name="TileScanInfo">{tiles}</Attachment></Image></Data>'
        f'<Memory Size="{data.nbytes}" MemoryBlockID="M"/>'
        "</Element></Children></Element></LMSDataContainerHeader>"
    )
    head = struct.pack("<2IBI", 0x70, 2 * len(xml) + 5, 0x2A, len(xml)) + xml.encode("utf-16-le")
    block = struct.pack("<2IBQBI", 0x70, 16, 0x2A, data.nbytes, 0x2A, 1) + b"M\0"
    Path(name).write_bytes(head + block + data.tobytes())


def write_nd2(name):
    def variant(key, value):
        if isinstance(value, dict):
            inner = "".join(variant(*item) for item in value.items())
            return f'<{key} runtype="CLxListVariant">{inner}</{key}>'
        kind = {bool: "bool", int: "lx_int32", float: "double", str: "CLxStringW"}[type(value)]
        return (
            f'<{key} runtype="{kind}" value="{str(value).lower() if kind == "bool" else value}"/>'
        )

    def xml(fields):
        text = f'<?xml version="1.0"?><variant version="1.0">{variant("no_name", fields)}</variant>'
        return text.encode()

    def chunk(key, content, room=0):
        key = key.ljust(room, b"\0")
        return struct.pack("<2IQ", 0x0ABECEDA, len(key), len(content)) + key + content

    depth = {"uiCount": 3, "dZLow": 0.0, "dZHigh": 1.0, "dZStep": 0.5, "dZHome": 0.0, "iType": 0}
    points = {
        f"_{i:02}": {"dPosX": 20.0 * i, "dPosY": 0.0, "dPosZ": 0.0, "dPFSOffset": 0.0}
        for i in range(2)
    }
    stage = {"uiCount": 2, "bUseZ": False, "Points": points}
    probe = {"pFluorescentProbe": {"m_sName": "dye"}}
    planes = {
        f"a{i}": {"sDescription": n, "uiCompCount": 1, "uiColor": 255} | probe
        for i, n in enumerate(ESCAPED)
    }
    sides = {"uiWidth": 24, "uiWidthBytes": 96, "uiHeight": 32, "uiComp": 2, "uiSequenceCount": 6}
    chunks = {
        b"ImageAttributes!": xml(sides | {"uiBpcInMemory": 16, "uiBpcSignificant": 16}),
        b"ImageMetadata!": xml(
            {
                "eType": 2,
                "uLoopPars": stage,
                "ppNextLevelEx": {"_00": {"eType": 4, "uLoopPars": depth}},
            }
        ),
        b"ImageMetadataSeq|0!": xml(
            {
                "dCalibration": 0.2,
                "bCalibrated": True,
                "sPicturePlanes": {"uiCount": 2, "sPlaneNew": planes},
            }
        ),
    }
    for number, frame in enumerate(np.moveaxis(DATA, 2, -1).reshape(6, -1)):
        chunks[b"ImageDataSeq|%d!" % number] = bytes(8) + frame.tobytes()
    file, table = chunk(b"ND2 FILE SIGNATURE CHUNK NAME01!", b"Ver2.1".ljust(64, b"\0")), b""
    for key, content in chunks.items():
        table += key + struct.pack("<2Q", len(file), len(content))
        file += chunk(key, content, 4072)
    table += b"ND2 CHUNK MAP SIGNATURE 0000001!" + struct.pack("<Q", len(file))
    Path(name).write_bytes(file + chunk(b"ND2 FILEMAP SIGNATURE NAME 0001!", table))


WRITERS = {"a.czi": write_czi, "a.lif": write_lif, "a.nd2": write_nd2}


def scenes_of(name):
    """Each image's axes, array and OME element."""
    with tifffile.TiffFile(name) as tiff:
        elements = ElementTree.fromstring(tiff.ome_metadata).findall(".//{*}Pixels")
        return [(s.axes, s.asarray(), e) for s, e in zip(tiff.series, elements, strict=True)]


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("stream_above", [0, 2**28])
def test_every_scene_axis_size_and_name_reaches_the_ome_tiff(run, monkeypatch, name, stream_above):
    monkeypatch.setattr(io, "STREAM_ABOVE", stream_above)
    WRITERS[name](name)
    run(name, "--sigma", "10")
    scenes = scenes_of("a.denoised.ome.tif")
    assert len(scenes) == 2
    for position, (axes, array, pixels) in enumerate(scenes):
        assert (axes, array.dtype) == ("ZCYX", np.uint16)
        assert_allclose(array, expected(DATA[position], axes=axes), atol=1)
        assert_allclose([float(pixels.get(f"PhysicalSize{a}")) for a in "XYZ"], [0.2, 0.2, 0.5])
        assert [channel.get("Name") for channel in pixels.findall("{*}Channel")] == NAMES
        assert float(pixels.find("{*}Plane").get("PositionX")) == pytest.approx(20 * position)
    assert "already made" in run(name, "--sigma", "10").err


def test_a_scan_across_depth_gets_its_axes_in_order(run):
    write_lif("a.lif", order=(10, 2, 0, 3, 1))
    run("a.lif", "--strength", "0")
    axes, array, _ = scenes_of("a.denoised.ome.tif")[1]
    assert axes == "ZCYX"
    assert_array_equal(array, DATA[1].swapaxes(0, 2))


def test_error_bars_other_formats_and_its_own(run):
    write_czi("a.czi")
    run("a.czi", "--std", "-o", "b.ome.tif", "--sigma", "10")
    with tifffile.TiffFile("b.std.ome.tif") as tiff:
        assert [(s.axes, s.dtype) for s in tiff.series] == [("ZCYX", np.float32)] * 2
    assert "dropped the microscope's metadata" in run("a.czi", "-o", "b.h5", "--sigma", "10").err
    assert "only read; write to a .ome.tif" in run("a.czi", "-o", "b.czi", status=2).err


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("share", [0.02, 0.6, 0.999])
def test_a_file_that_is_cut_short_is_refused(run, name, share):
    WRITERS[name](name)
    whole = Path(name).read_bytes()
    Path(name).write_bytes(whole[: int(share * len(whole))])
    said = run(name, status=1).err
    assert "cannot be read as" in said and ("cut short" in said or name != "a.nd2")
    assert files() == [name]


def test_a_czi_that_holds_less_than_it_claims_is_refused(run):
    write_czi("a.czi")
    old, new = (struct.pack("<4s2ifi", b"Y", 0, rows, 0, rows) for rows in (32, 10**6))
    Path("a.czi").write_bytes(Path("a.czi").read_bytes().replace(old, new))
    assert "cut short" in run("a.czi", status=1).err


@pytest.mark.skipif(not SAMPLES.exists(), reason="needs the samples")
@pytest.mark.parametrize(
    "name",
    ["tiles_time_z.czi", "RGB-multichannel.czi", "s_1_t_1_c_1_z_1.czi", "wavelength-sweep.lif"],
)
def test_microscopes_own_files(tmp_path, name):
    io.write(tmp_path / "a.ome.tif", io.read(SAMPLES / name))
    opener = czifile.CziFile if name.endswith("czi") else liffile.LifFile
    with opener(SAMPLES / name) as file:
        images = list(file.scenes.values() if name.endswith("czi") else file.images)
        for image, (axes, array, pixels) in zip(
            images, scenes_of(tmp_path / "a.ome.tif"), strict=True
        ):
            own = "".join(image.dims).translate(str.maketrans("λΛ", "CC"))
            assert_array_equal(array, image.asarray().transpose([own.index(a) for a in axes]))
            step = 1e6 * np.diff(image.coords["X"])[0]
            assert float(pixels.get("PhysicalSizeX")) == pytest.approx(step)
            assert all(channel.get("Name") for channel in pixels.findall("{*}Channel"))
    whole = (SAMPLES / name).read_bytes()
    for length in np.linspace(100, len(whole) - 7000, 12).astype(int):
        (tmp_path / name).write_bytes(whole[:length])
        with pytest.raises(io.FileError):
            io.read(tmp_path / name)
