"""The items of an AVIF file (ISO/IEC 23008-12), since imagecodecs writes neither EXIF nor XMP."""

import struct

from gpdenoise.io.boxes import box, boxes

_FULL = bytes(4)  # a box's version and flags
_NARROW = _FULL + b"\x44\0"  # the start of a table of 32-bit offsets and lengths, with no base
_PLACE = struct.Struct(">3H2I")  # an item's number, file and count of extents; offset and length


def properties(meta: bytes) -> dict[bytes, bytes]:
    groups = dict(boxes(dict(boxes(meta[len(_FULL) :]))[b"iprp"]))
    return dict(boxes(groups[b"ipco"]))


def with_metadata(data: bytes, exif: bytes | None, xmp: bytes | None) -> bytes:
    """A file as libavif writes it, with items that describe its picture in a box at its end."""
    new = [(b"Exif\0", bytes(4) + exif)] if exif else []
    new += [(b"mime\0application/rdf+xml\0", xmp)] if xmp else []
    if not new:
        return data
    outer = dict(boxes(data))
    meta = dict(boxes(outer[b"meta"][len(_FULL) :]))
    assert meta[b"iloc"].startswith(_NARROW) and list(outer) == [b"ftyp", b"meta", b"mdat"]
    places = list(_PLACE.iter_unpack(meta[b"iloc"][len(_NARROW) + 2 :]))
    entries, links = meta[b"iinf"][len(_FULL) + 2 :], meta.get(b"iref", _FULL)
    primary, end = meta[b"pitm"][len(_FULL) :], len(data) + len(box(b"mdat", b""))
    for number, (kind, content) in enumerate(new, max(places)[0] + 1):
        entries += box(b"infe", struct.pack(">B3x2H", 2, number, 0) + kind)
        links += box(b"cdsc", struct.pack(">2H", number, 1) + primary)
        places.append((number, 0, 1, end, len(content)))
        end += len(content)
    count = len(places).to_bytes(2)

    def rebuilt(shift: int) -> bytes:
        table = b"".join(_PLACE.pack(*p[:3], p[3] + shift, p[4]) for p in places)
        changed = {b"iloc": _NARROW + count + table, b"iinf": _FULL + count + entries}
        return _FULL + b"".join(box(*item) for item in (meta | changed | {b"iref": links}).items())

    outer[b"meta"] = rebuilt(len(rebuilt(0)) - len(outer[b"meta"]))
    added = box(b"mdat", b"".join(content for _, content in new))
    return b"".join(box(*item) for item in outer.items()) + added
