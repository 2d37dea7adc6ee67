"""The items of a HEIC or AVIF file (ISO/IEC 23008-12), which no library edits in place."""

import struct
from io import BytesIO
from typing import NamedTuple

from gpdenoise.io.boxes import box, boxes

_FULL = 4  # bytes of a box's version and flags
_EXIF, _XMP = b"Exif", b"mime"
_XMP_TYPE = b"application/rdf+xml"
_IN_FILE = 0  # the method by which an item's offsets count from the file's start


class _Place(NamedTuple):
    method: int
    file: int
    extents: list[tuple[int, int]]
    """Offsets and lengths."""


def properties(meta: bytes) -> dict[bytes, bytes]:
    groups = dict(boxes(dict(boxes(meta[_FULL:]))[b"iprp"]))
    return dict(boxes(groups[b"ipco"]))


def with_metadata(data: bytes, exif: bytes | None, xmp: bytes | None) -> bytes:
    """The file with new EXIF and this XMP for its primary picture, in a box at its end."""
    new = {_EXIF: exif and bytes(4) + exif, _XMP: xmp}
    added = {kind: content for kind, content in new.items() if content}
    if not added:
        return data
    old = dict(boxes(data))[b"meta"]
    parts, start = dict(boxes(old[_FULL:])), data.index(box(b"meta", old))
    places, end = _places(parts[b"iloc"]), len(data) + len(box(b"mdat", b""))
    for kind, content in added.items():
        # Groups of items take their numbers from the same series.
        groups = (int.from_bytes(group[_FULL:][:4]) for _, group in boxes(parts.get(b"grpl", b"")))
        number = max([*_entries(parts), *groups]) + 1
        number = (kind == _XMP and _own_xmp(parts)) or _declare(parts, kind, number)
        places[number] = _Place(_IN_FILE, 0, [(end, len(content))])
        end += len(content)

    def rebuilt(shift: int) -> bytes:
        table = _table(parts[b"iloc"][0], places, start, shift)
        return old[:_FULL] + b"".join(box(*item) for item in (parts | {b"iloc": table}).items())

    meta = box(b"meta", rebuilt(len(rebuilt(0)) - len(old)))
    return data.replace(box(b"meta", old), meta, 1) + box(b"mdat", b"".join(added.values()))


def _width(content: bytes, wide_from: int) -> int:
    """Of the numbers in a box, which are longer from some version on."""
    return 4 if content[0] >= wide_from else 2


def _entries(parts: dict[bytes, bytes]) -> dict[int, bytes]:
    """Each item's kind, name and any media type."""
    listed = parts[b"iinf"]
    entries = [(e[_FULL:], _width(e, 3)) for _, e in boxes(listed[_FULL + _width(listed, 1) :])]
    return {int.from_bytes(entry[:width]): entry[width + 2 :] for entry, width in entries}


def _own_xmp(parts: dict[bytes, bytes]) -> int | None:
    """A gain map or a matte has XMP of its own."""
    links, entries = parts.get(b"iref", bytes(_FULL)), _entries(parts)
    width, primary = _width(links, 1), int.from_bytes(parts[b"pitm"][_FULL:])
    for kind, link in boxes(links[_FULL:]):
        number, starts = int.from_bytes(link[:width]), range(width + 2, len(link), width)
        is_own = primary in (int.from_bytes(link[at : at + width]) for at in starts)
        if kind == b"cdsc" and is_own and entries[number].rstrip(b"\0").endswith(_XMP_TYPE):
            return number
    return None


def _declare(parts: dict[bytes, bytes], kind: bytes, number: int) -> int:
    """List a new item that describes the primary picture."""
    listed, links = parts[b"iinf"], parts.get(b"iref", bytes(_FULL))
    names = kind + b"\0" + (_XMP_TYPE + b"\0") * (kind == _XMP)
    count = (len(_entries(parts)) + 1).to_bytes(_width(listed, 1))
    entry = box(b"infe", struct.pack(">B3x2H", 2, number, 0) + names)
    parts[b"iinf"] = listed[:_FULL] + count + listed[_FULL + len(count) :] + entry
    width, primary = _width(links, 1), int.from_bytes(parts[b"pitm"][_FULL:])
    link = number.to_bytes(width) + (1).to_bytes(2) + primary.to_bytes(width)
    parts[b"iref"] = links + box(b"cdsc", link)
    return number


def _places(table: bytes) -> dict[int, _Place]:
    stream, version, places = BytesIO(table[_FULL:]), table[0], {}

    def take(length: int) -> int:
        return int.from_bytes(stream.read(length))

    (offset, length), (base, index) = divmod(take(1), 16), divmod(take(1), 16)
    for _ in range(min(take(_width(table, 2)), len(table))):
        number, method, file = take(_width(table, 2)), take(2 * (version > 0)), take(2)
        start, spans = take(base), range(take(2))
        rows = [(take(index * (version > 0)), take(offset), take(length)) for _ in spans]
        places[number] = _Place(method, file, [(start + at, size) for _, at, size in rows])
    return places


def _table(version: int, places: dict[int, _Place], start: int, shift: int) -> bytes:
    """With 32-bit offsets and lengths, and all that lies beyond `start` moved by `shift`."""
    head = struct.pack(">B3x2B", version, 0x44, 0)
    rows = [head, len(places).to_bytes(_width(head, 2))]
    for number, (method, file, extents) in sorted(places.items()):
        rows += number.to_bytes(_width(head, 2)), method.to_bytes(2 * (version > 0))
        rows.append(struct.pack(">2H", file, len(extents)))
        for at, size in extents:
            moves = method == _IN_FILE and not file and at > start
            rows.append(struct.pack(">2I", at + shift * moves, size))
    return b"".join(rows)
