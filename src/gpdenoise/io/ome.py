"""The OME-XML in a TIFF's description, edited only where the new file differs from the old."""

import uuid
from collections.abc import Iterable
from xml.dom import minidom

import numpy as np

from gpdenoise.io.errors import FileError
from gpdenoise.io.lengths import in_metres


def own_planes(xml: str) -> str:
    """The XML with no names of files, which go stale. One file of a set is refused."""
    dom = minidom.parseString(xml)
    references = dom.getElementsByTagNameNS("*", "UUID")
    files = {_text(node) or node.getAttribute("FileName") for node in references}
    assert dom.documentElement is not None
    if len(
        (files | {dom.documentElement.getAttribute("UUID")}) - {""}
    ) > 1 or dom.getElementsByTagNameNS("*", "BinaryOnly"):
        raise FileError("is one part of a multi-file OME-TIFF; join the parts into one file")
    _remove(references)
    return dom.toxml()


def _text(node: minidom.Element) -> str:
    return "".join(text.nodeValue or "" for text in node.childNodes).strip()


def _remove(nodes: Iterable[minidom.Element]) -> None:
    for node in nodes:
        assert isinstance(node.parentNode, minidom.Element)
        node.parentNode.removeChild(node)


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
    _remove(dom.getElementsByTagNameNS("*", "UUID"))
    for node in dom.getElementsByTagNameNS("*", "Pixels"):
        if dtype is not None and not node.getAttribute("Type").endswith(("bit", "complex")):
            name = {"float32": "float", "float64": "double"}.get(dtype.name, dtype.name)
            node.setAttribute("Type", name)
            node.setAttribute("SignificantBits", str(8 * dtype.itemsize))
    return dom.toxml(encoding="UTF-8")
