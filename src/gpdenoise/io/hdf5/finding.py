"""Which of an HDF5 file's datasets are images, by the conventions that say so."""

import fnmatch
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import h5py
import numpy as np

from gpdenoise.io.errors import FileError, Quoted

_LEAST_SIDE = 16  # of a dataset that nothing calls an image
_MOST_LISTED = 12
_IMARIS = re.compile(r"/DataSet/ResolutionLevel (\d+)(/TimePoint \d+/Channel \d+/Data)")
_VELOX = re.compile(r"/Data/Image/[^/]+/Data")
_LETTERS = {name: name[0].upper() for name in ("x", "y", "z", "t", "time", "c", "channel")}
_LETTERS |= {"rgb": "S", "height": "Y", "width": "X"}
_LETTERS |= dict.fromkeys(("energy", "energy loss", "wavelength"), "C")


class Level(NamedTuple):
    name: str
    shape: tuple[int, ...]
    """Of the part that is image: Imaris pads its datasets."""


class Found(NamedTuple):
    levels: list[Level]
    """The image, and then any smaller copies of it."""
    axes: str
    """Empty if the file does not say."""


def text(value: Any) -> str:
    """An attribute, which may be bytes, text, or an array of letters or words."""
    parts = np.ravel("" if value is None else value).tolist()
    return "".join(p.decode("latin-1") if isinstance(p, bytes) else str(p) for p in parts)


def links(file: h5py.File) -> dict[str, Any]:
    """Every name in the file. Links to other places are listed, and not followed."""
    found: dict[str, Any] = {}
    file.visititems_links(lambda name, link: found.update({f"/{name}": link}))
    return found


def images(file: h5py.File, patterns: Sequence[str]) -> list[Found]:
    linked = links(file)
    nodes = {name: file[name] for name, link in linked.items() if isinstance(link, h5py.HardLink)}
    arrays = {name: node for name, node in nodes.items() if _is_array(node)}
    if patterns:
        names = [name for pattern in patterns for name in _matching(pattern, file, arrays)]
    else:
        names = list(_declared({"": file, **nodes}, linked)) or _only_one(arrays)
    # One dataset often has several names.
    distinct = {file[name]: name for name in names if _is_array(file[name])}
    if not distinct:
        raise FileError("has no image, only tables or spectra")
    for dataset, name in distinct.items():
        if dataset.is_virtual or dataset.external or dataset.file != file:
            raise _elsewhere(name)
    return [_found(name, file) for name in distinct.values()]


def _is_array(node: Any) -> bool:
    is_numbers = isinstance(node, h5py.Dataset) and node.shape and node.dtype.kind in "uif"
    return bool(is_numbers) and sum(n > 1 for n in node.shape) >= 2 and node.size > 0


def _elsewhere(name: str) -> FileError:
    return FileError("keeps ", Quoted(name), " in other files; give those files themselves")


def _listed(arrays: dict[str, Any]) -> Quoted:
    words = [f"{name} ({' × '.join(map(str, a.shape))})" for name, a in arrays.items()]
    more = f" and {len(words) - _MOST_LISTED} more" * (len(words) > _MOST_LISTED)
    return Quoted(", ".join(words[:_MOST_LISTED]) + more or "none")


def _matching(pattern: str, file: h5py.File, arrays: dict[str, Any]) -> list[str]:
    pattern = "/" + pattern.lstrip("/")
    if _is_array(file.get(pattern)):
        return [pattern]
    if names := fnmatch.filter(arrays, pattern):
        return names
    raise FileError(f"has no image at {pattern!r}; give --dataset one of ", _listed(arrays))


def _only_one(arrays: dict[str, Any]) -> list[str]:
    large = {a: name for name, a in arrays.items() if sorted(a.shape)[-2] >= _LEAST_SIDE}
    if len(large) > 1:
        raise FileError(
            "does not say which of its datasets are images: ",
            _listed({name: array for array, name in large.items()}),
            "; name each with --dataset, which takes wildcards",
        )
    return list(large.values())


def _declared(nodes: dict[str, Any], linked: dict[str, Any]) -> Iterator[str]:
    for name, node in nodes.items():
        if isinstance(node, h5py.Group):
            for member in _signals(node):
                if isinstance(linked.get(f"{name}/{member}"), h5py.ExternalLink):
                    raise _elsewhere(f"{name}/{member}")
                if member in node and _is_array(node[member]):
                    yield f"{name}/{member}"
        elif _is_array(node) and (
            ((imaris := _IMARIS.fullmatch(name)) and imaris[1] == "0")
            or _VELOX.fullmatch(name)
            or (text(node.attrs.get("CLASS")) == "IMAGE" and "PALETTE" not in node.attrs)
        ):
            yield name


def _is_emd(group: h5py.Group) -> bool:
    return text(group.attrs.get("emd_group_type")) in ("1", "array")


def _is_hyperspy(group: h5py.Group) -> bool:
    return group.parent.name == "/Experiments" and "axis-0" in group


def _signals(group: h5py.Group) -> list[str]:
    """The members that a NeXus, EMD or HyperSpy group names as its data."""
    if _is_emd(group) or _is_hyperspy(group):
        return ["data"]
    if text(group.attrs.get("NX_class")) != "NXdata":
        return []
    if signal := text(group.attrs.get("signal")):
        return [signal]
    members = {name: group.get(name) for name in group}  # Early NeXus marks the dataset itself.
    marked = [n for n, m in members.items() if m is not None and text(m.attrs.get("signal")) == "1"]
    return marked or [name for name in members if re.fullmatch(r"data(_\d+)?", name)]


def _found(name: str, file: h5py.File) -> Found:
    dataset = file[name]
    if (imaris := _IMARIS.fullmatch(name)) and imaris[1] == "0":
        count = sum(member.startswith("ResolutionLevel") for member in file["DataSet"])
        names = [f"/DataSet/ResolutionLevel {level}{imaris[2]}" for level in range(count)]
        return Found([Level(name, _unpadded(file[name])) for name in names], "ZYX")
    return Found([Level(name, dataset.shape)], _axes(name, dataset))


def _unpadded(dataset: h5py.Dataset) -> tuple[int, ...]:
    stated = (text(dataset.parent.attrs.get(f"ImageSize{axis}")) for axis in "ZYX")
    return tuple(min(int(n or most), most) for n, most in zip(stated, dataset.shape, strict=True))


def _axes(name: str, dataset: h5py.Dataset) -> str:
    if _VELOX.fullmatch(name) and dataset.ndim == 3:
        return "YXT"
    if text(dataset.attrs.get("INTERLACE_MODE")) == "INTERLACE_PLANE":
        return "SYX"
    axes = "".join(_LETTERS.get(word.strip().lower(), "I") for word in _axis_names(dataset))
    if len(axes) != dataset.ndim:
        axes = "I" * dataset.ndim
    if axes.count("Y") == axes.count("X") == 1:
        return axes
    # Detectors' frames come last, if nothing else does.
    is_framed, spectrum = _signals(dataset.parent) or axes.strip("I"), "C" * axes.endswith("C")
    at = dataset.ndim - 2 - len(spectrum)
    if is_framed and at >= 0 and min(dataset.shape[at:][:2]) > 4 and not set(axes[:at]) & set("YX"):
        return axes[:at] + "YX" + spectrum
    return ""


def _axis_names(dataset: h5py.Dataset) -> list[str]:
    group = dataset.parent
    if tags := text(dataset.attrs.get("axistags")):  # ilastik's
        return [str(axis["key"]) for axis in json.loads(tags)["axes"]]
    if "axes" in group.attrs:
        return [n for word in np.ravel(group.attrs["axes"]) for n in re.split("[:,]", text(word))]
    if _is_emd(group) or _is_hyperspy(group):
        members = sorted(name for name in group if re.fullmatch(r"(dim|axis-)\d", name))
        return [text(group[name].attrs.get("name")) for name in members]
    return [
        axis.label or (axis[0].name.rpartition("/")[2] if len(axis) else "")
        for axis in dataset.dims
    ]
