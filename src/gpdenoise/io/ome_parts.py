"""An OME-TIFF as one part of a set of files, which is most often a set of one.

Each part is read alone, and written so that the outputs name each other as the inputs did.
"""

import re
import uuid
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from xml.dom import minidom

from tifffile import TiffFile

from gpdenoise.io.errors import FileError
from gpdenoise.io.ome import elements, remove

_SUFFIX = re.compile(r"(\.ome)?\.[^.]*\Z|\Z", re.IGNORECASE)


@dataclass(frozen=True)
class Part:
    path: Path
    xml: str
    """Of the whole set. In a set of one, it names no file, so that no name can go stale."""
    others: tuple[str, ...] = ()
    """The names of the other parts."""

    def own_planes(self) -> str:
        """XML that leads to no other file."""
        if not self.others:
            return self.xml
        dom = minidom.parseString(self.xml)
        for image in elements(dom, "Image"):
            for node in elements(image, "UUID"):
                is_own = node.getAttribute("FileName") == self.path.name
                remove(node if is_own else node.parentNode)  # type: ignore[arg-type]
            if not elements(image, "TiffData"):
                remove(image)
        return dom.toxml()

    def renamed(self, output: str) -> dict[str, str]:
        """The name of each part's output, where this one's is `output`."""
        stem, suffix = _split(self.path.name)
        if not (match := re.fullmatch(f"{re.escape(stem)}(.*){re.escape(suffix)}", output)):
            raise FileError(f"is one of {len(self.others) + 1} OME-TIFF files; give -o a folder")
        return {name: match[1].join(_split(name)) for name in (self.path.name, *self.others)}

    def for_output(self, output: str, settings: str) -> tuple[bytes, str | None]:
        """The XML and the UUID. New UUIDs follow from the old, so that the parts agree on them."""
        if not self.others:
            return self.xml.encode(), None
        dom, names = minidom.parseString(self.xml), self.renamed(output)
        identities: dict[str, str] = {}
        for node in elements(dom, "UUID"):
            name = names[node.getAttribute("FileName")]
            seed = f"{_text(node)} {name} {settings}"
            identity = identities.setdefault(name, uuid.uuid5(uuid.NAMESPACE_URL, seed).urn)
            node.setAttribute("FileName", name)
            node.childNodes[:] = []
            node.appendChild(dom.createTextNode(identity))
        return dom.toxml().encode(), identities[output]

    def stacks(self) -> list[list[Path]]:
        """The parts that are each one plane of a stack, by stack and in order of depth."""
        places: dict[str, list] = defaultdict(list)
        for index, image in enumerate(elements(minidom.parseString(self.xml), "Image")):
            for data in elements(image, "TiffData"):
                c, t, z = (int(data.getAttribute(f"First{axis}") or 0) for axis in "CTZ")
                for node in elements(data, "UUID"):
                    planes = int(data.getAttribute("PlaneCount") or 1)
                    places[node.getAttribute("FileName")] += [((index, c, t), z)] * min(planes, 2)
        stacks = defaultdict(list)
        for name, ((stack, z), *more) in ((n, held) for n, held in places.items() if held):
            if not more:
                stacks[stack].append((z, self.path.with_name(name)))
        return [[path for _, path in sorted(found)] for found in stacks.values() if len(found) > 1]


def part_of(path: Path) -> Part | None:
    """None for a TIFF with no OME-XML."""
    if not (xml := _xml_in(path)):
        return None
    dom = minidom.parseString(xml)
    assert dom.documentElement is not None
    identity = dom.documentElement.getAttribute("UUID")
    for node in elements(dom, "BinaryOnly"):
        master = path.with_name(Path(node.getAttribute("MetadataFile")).name)
        if not master.is_file():
            raise _missing(master.name)
        is_text = master.suffix.lower() in (".ome", ".xml")
        dom = minidom.parseString(master.read_bytes() if is_text else _xml_in(master) or "")
    references = elements(dom, "UUID")
    files = {_text(node) or node.getAttribute("FileName") for node in references}
    is_own = {
        node: _text(node) == identity if identity in files else _is_named(node, path)
        for node in references
    }
    if len(files) == 1 and not identity:  # Micro-Manager's file knows itself only by its old name.
        is_own = dict.fromkeys(references, True)
    others: dict[str, None] = {}
    for image in elements(dom, "Image"):
        names = [
            node.getAttribute("FileName") for node in elements(image, "UUID") if not is_own[node]
        ]
        absent = [name for name in dict.fromkeys(names) if not _is_beside(path, name)]
        if absent and (any(map(is_own.get, elements(image, "UUID"))) or not any(is_own.values())):
            raise _missing(absent[0])
        if absent:  # Another position, say, that was not copied along with this one.
            remove(image)
        else:
            others |= dict.fromkeys(names)
    for node in filter(is_own.get, references):
        node.setAttribute("FileName", path.name)
        if not others:  # Without a UUID, a TiffData element means the file that holds it.
            remove(node)
    if others and not any(is_own.values()):
        raise FileError("only describes other OME-TIFF files; give those")
    return Part(path, dom.toxml(), tuple(others))


def _xml_in(path: Path) -> str | None:
    with TiffFile(path) as tiff:
        return tiff.ome_metadata


def _missing(name: str) -> FileError:
    return FileError("is part of a multi-file OME-TIFF, and needs ", Path(name), " beside it")


def _is_named(reference: minidom.Element, path: Path) -> bool:
    return reference.getAttribute("FileName") == path.name


def _is_beside(path: Path, name: str) -> bool:
    return name == Path(name).name != path.name and (path.parent / name).is_file()


def _text(node: minidom.Element) -> str:
    return "".join(text.nodeValue or "" for text in node.childNodes).strip()


def _split(name: str) -> tuple[str, str]:
    suffix = _SUFFIX.search(name)
    assert suffix
    return name[: suffix.start()], suffix[0]
