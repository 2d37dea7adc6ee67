"""An OME-TIFF in several files. tifffile follows their references to check the outputs."""

import re
from pathlib import Path

import numpy as np
import pytest
import tifffile
from command import expected, files, noisy
from numpy.testing import assert_array_equal

STACK = noisy(2, 3).astype(np.uint16)  # CZYX


def write_set(part_of, described_in=None):
    """`part_of` gives the number of the file for a channel and a depth."""
    description = tifffile.OmeXml()
    description.addimage(STACK.dtype, STACK.shape, (6, 1, 1, 32, 32, 1), axes="CZYX")
    planes, references = {}, ""
    for c, z in np.ndindex(2, 3):
        held = planes.setdefault(number := part_of(c, z), [])
        references += (
            f'<TiffData FirstC="{c}" FirstZ="{z}" IFD="{len(held)}" PlaneCount="1">'
            f'<UUID FileName="{number}.ome.tif">urn:uuid:{number}</UUID></TiffData>'
        )
        held.append(STACK[c, z])
    xml = re.sub("<TiffData[^>]*>", references, description.tostring(declaration=True))
    Path("in").mkdir()
    if described_in == "a.companion.ome":
        Path("in", described_in).write_text(xml)
    for number, held in planes.items():
        own = re.sub(' UUID="[^"]*"', f' UUID="urn:uuid:{number}"', xml)
        if described_in not in (None, name := f"{number}.ome.tif"):
            own = re.sub("<Image.*</Image>", f'<BinaryOnly MetadataFile="{described_in}"/>', own)
        tifffile.imwrite(
            f"in/{name}", np.array(held), description=own, metadata=None, photometric=1
        )


@pytest.mark.parametrize("described_in", [None, "0.ome.tif", "a.companion.ome"])
@pytest.mark.parametrize("part_of", [lambda c, z: c, lambda c, z: 3 * c + z], ids=["C", "CZ"])
def test_the_outputs_are_a_set_of_their_own(part_of, described_in, run):
    write_set(part_of, described_in)
    run("in", "--sigma", "10")
    run("in/1.ome.tif", "--sigma", "10", "--std")
    wanted = np.rint([expected(channel, axes="ZYX") for channel in STACK])
    for name in ("in.denoised/0.ome.tif", "in/0.denoised.ome.tif", "in/1.denoised.ome.tif"):
        assert_array_equal(tifffile.imread(name), wanted)
    assert 0 < tifffile.imread("in/0.denoised.std.ome.tif").min() < 10


def test_a_part_is_never_taken_for_the_whole(run):
    write_set(lambda c, z: c)
    assert "give -o a folder" in run("in/0.ome.tif", "-o", "b.zarr", status=2).err
    Path("in/1.ome.tif").unlink()
    assert "needs 1.ome.tif beside it" in run("in/0.ome.tif", status=1).err
    assert files() == ["in/0.ome.tif"]
