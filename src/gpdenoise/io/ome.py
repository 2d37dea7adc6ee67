"""The OME-XML in a TIFF's description, edited only where the new file differs from the old."""

import uuid
from xml.dom import minidom

import numpy as np

from gpdenoise.io.lengths import in_metres


def elements(node: minidom.Document | minidom.Element, name: str) -> list[minidom.Element]:
    return list(node.getElementsByTagNameNS("*", name))


def remove(node: minidom.Node) -> None:
    assert isinstance(node.parentNode, minidom.Element)
    node.parentNode.removeChild(node)  # type: ignore[type-var]


def pixel_size(xml: str) -> tuple[float, float] | None:
    """Of the first image."""
    for node in elements(minidom.parseString(xml), "Pixels"):
        sides = (node.getAttribute(f"PhysicalSize{axis}") for axis in "YX")
        return in_metres(sides, node.getAttribute("PhysicalSizeXUnit") or "um")
    return None


def renewed(xml: bytes, dtype: np.dtype | None, identity: str | None = None) -> bytes:
    """The XML for a file with an identity of its own, and with a new `dtype` if given."""
    dom = minidom.parseString(xml.rstrip(b"\0"))
    assert dom.documentElement is not None
    dom.documentElement.setAttribute("UUID", identity or uuid.uuid4().urn)
    for node in elements(dom, "Pixels"):
        if dtype is not None and not node.getAttribute("Type").endswith(("bit", "complex")):
            name = {"float32": "float", "float64": "double"}.get(dtype.name, dtype.name)
            node.setAttribute("Type", name)
            node.setAttribute("SignificantBits", str(8 * dtype.itemsize))
    return dom.toxml(encoding="UTF-8")
