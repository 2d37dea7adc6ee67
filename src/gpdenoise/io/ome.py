"""The OME-XML in a TIFF's description, edited only where the new file differs from the old."""

import uuid
from xml.dom import minidom

import numpy as np

from gpdenoise.io.errors import FileError
from gpdenoise.io.lengths import in_metres


def check_self_contained(xml: str) -> None:
    """Refuse one file of a set, whose references would lead to the noisy planes."""
    dom = minidom.parseString(xml)
    assert dom.documentElement is not None
    files = {
        "".join(text.nodeValue or "" for text in node.childNodes).strip()
        for node in dom.getElementsByTagNameNS("*", "UUID")
    }
    files.add(dom.documentElement.getAttribute("UUID"))
    if len(files - {""}) > 1 or dom.getElementsByTagNameNS("*", "BinaryOnly"):
        raise FileError("is one part of a multi-file OME-TIFF; join the parts into one file")


def pixel_size(xml: str) -> tuple[float, float] | None:
    """Of the first image."""
    for node in minidom.parseString(xml).getElementsByTagNameNS("*", "Pixels"):
        sides = (node.getAttribute(f"PhysicalSize{axis}") for axis in "YX")
        return in_metres(sides, node.getAttribute("PhysicalSizeXUnit") or "um")
    return None


def renewed(xml: bytes, dtype: np.dtype | None) -> bytes:
    """The XML for a file with an identity of its own, and with a new `dtype` if given."""
    dom = minidom.parseString(xml.rstrip(b"\0"))
    assert dom.documentElement is not None
    dom.documentElement.setAttribute("UUID", uuid.uuid4().urn)
    # Without a UUID, a TiffData element means the file that holds it, under any name.
    for node in dom.getElementsByTagNameNS("*", "UUID"):
        assert isinstance(node.parentNode, minidom.Element)
        node.parentNode.removeChild(node)
    if dtype is not None:
        for node in dom.getElementsByTagNameNS("*", "Pixels"):
            name = {"float32": "float", "float64": "double"}.get(dtype.name, dtype.name)
            node.setAttribute("Type", name)
            node.setAttribute("SignificantBits", str(8 * dtype.itemsize))
    return dom.toxml(encoding="UTF-8")
