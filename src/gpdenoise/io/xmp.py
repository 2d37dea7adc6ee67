"""The history in XMP, for formats that have no comment."""

import re

from gpdenoise.io.document import History

_END_OF_RDF = b"</rdf:RDF>"
_EMPTY_XMP = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/">'
    b'<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"></rdf:RDF></x:xmpmeta>'
)
_HISTORY = (
    rb'<rdf:Description rdf:about="" xmlns:gpdenoise="urn:gpdenoise" gpdenoise:History="%s"/>'
)


def with_history(xmp: bytes | None, history: History | None) -> bytes:
    """XMP allows a property once: an earlier history is extended."""
    if history is None:
        return xmp or b""
    xmp, text = xmp or b"", str(history).encode()
    if earlier := re.search(_HISTORY % rb'([^"]*)', xmp):
        return xmp.replace(earlier[0], _HISTORY % (earlier[1] + b"; " + text))
    if _END_OF_RDF not in xmp:
        xmp += _EMPTY_XMP
    return xmp.replace(_END_OF_RDF, _HISTORY % text + _END_OF_RDF, 1)
