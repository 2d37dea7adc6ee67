"""TIFF, with BigTIFF, ImageJ and OME-TIFF.

Each page goes back in its old place with its old tags, so that whatever describes the pages
stays true without being understood here.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL.ExifTags import Base
from tifffile import (
    COMPRESSION,
    EXTRASAMPLE,
    PHOTOMETRIC,
    TiffFile,
    TiffFrame,
    TiffPage,
    TiffPages,
    TiffPageSeries,
    TiffWriter,
)

from gpdenoise.io import gdal, ome, tiff_pages, tiff_tags, tiff_whole
from gpdenoise.io.document import Document, Format, palette_colour
from gpdenoise.io.errors import BILEVEL, UNUSUAL_SAMPLES, FileError, check_size
from gpdenoise.io.extras import RAW
from gpdenoise.io.image import UNSCALED, Colour, Image
from gpdenoise.io.lengths import in_metres
from gpdenoise.io.ome_parts import Part, part_of
from gpdenoise.io.streams import Streamed, pages_of, working_bytes
from gpdenoise.io.tiff_tags import Tag

_PHOTOMETRIC: dict[Colour | None, int] = {
    "grey": PHOTOMETRIC.MINISBLACK,
    "RGB": PHOTOMETRIC.RGB,
    "CMYK": PHOTOMETRIC.SEPARATED,
}
_COLOUR = {photometric: colour for colour, photometric in _PHOTOMETRIC.items()}
_COLOUR[PHOTOMETRIC.MINISWHITE] = "grey"
_KEPT_COMPRESSION = {"NONE", "LZW", "PACKBITS", "DEFLATE", "ADOBE_DEFLATE", "LZMA", "ZSTD"}
# Other kinds are makers' own formats, whose tags hold offsets into the old file.
_KEPT_KINDS = {"", "generic", "geotiff", "imagej", "ome", "shaped", "uniform"}
_CLASSIC_BYTES = 2**31  # half of the true limit, as compression can enlarge noise


class _Run(NamedTuple):
    """Planes that are written in one call, from page number `position` on."""

    position: int
    planes: slice
    tags: list[Tag]


@dataclass(frozen=True)
class _Layout:
    """How an image was stored."""

    runs: list[_Run]
    page_shape: tuple[int, ...]
    options: dict[str, Any]
    """Arguments of `TiffWriter.write`."""
    type_name: str
    byteorder: Any = None
    bigtiff: bool = False
    part: Part | None = None


def _read(path: Path, stream_above: float = math.inf) -> Document:
    document = Document(TIFF)
    part = part_of(path)
    with tiff_pages.open_alone(path, part) as tiff:
        first = tiff.pages.first
        check_size(first.imagelength * first.imagewidth)
        if _is_camera_raw(first):
            return RAW.read(path)
        tiff_whole.check_directories(tiff)
        if tiff.is_micromanager:
            document.drop("Micro-Manager's index and display settings")
        document.metadata = tiff_tags.read_metadata(first, document)
        chosen, copied = _sorted_out(list(_series_to_keep(tiff, document)))
        is_large = sum(working_bytes(series) for series in chosen) > stream_above
        streamed = [is_large and not copied and tiff_pages.can_stream(s) for s in chosen]
        held = [series for series, on_disk in zip(chosen, streamed, strict=True) if not on_disk]
        for group in (held, copied):
            check_size(sum(series.size // series.keyframe.samplesperpixel for series in group))
        document.images = list(
            map(partial(_read_series, document, part), chosen, streamed, strict=True)
        )
        document.copied = [_read_series(document, part, series, False) for series in copied]
        if masks := [page for series in copied for page in series if page and _is_mask(page)]:
            pairs = zip(document.images, chosen, strict=True)
            document.images = [_masked(masks, *pair) for pair in pairs]
        size = _pixel_size(tiff)
    document.images[0] = replace(document.images[0], pixel_size=size)
    return document


def _sorted_out(found: list[TiffPageSeries]) -> tuple[list[TiffPageSeries], list[TiffPageSeries]]:
    """The series to denoise, and those to copy: masks, and pages of 1 bit or complex samples."""
    chosen: list[TiffPageSeries] = []
    copied: list[TiffPageSeries] = []
    for series in found:
        key = series.keyframe
        if key.dtype is None or not isinstance(key.bitspersample, int):
            raise FileError(UNUSUAL_SAMPLES)
        is_bilevel = key.bitspersample == 1 and key.photometric != PHOTOMETRIC.PALETTE
        (copied if is_bilevel or _is_mask(key) or key.dtype.kind == "c" else chosen).append(series)
    if copied and not chosen:
        raise FileError(UNUSUAL_SAMPLES if copied[0].dtype.kind == "c" else BILEVEL)
    if not chosen:
        raise FileError("holds only previews; export the full image")
    return chosen, copied


def _is_mask(page: TiffPage | TiffFrame) -> bool:
    key = page.keyframe
    return key is not None and (key.is_mask or key.photometric == PHOTOMETRIC.MASK)


def _masked(masks: list[TiffPage | TiffFrame], image: Image, series: TiffPageSeries) -> Image:
    """The image, with pixels missing where the mask that follows their page is zero."""
    key, following = series.keyframe, {mask.index - 1: mask for mask in masks}
    plane = (key.imagelength, key.imagewidth)
    hidden = np.zeros((len(series), *plane), bool)
    for at, page in enumerate(series):
        if page and (mask := following.get(page.index)) and mask.shape == plane:
            hidden[at] = mask.asarray() == 0
    if not hidden.any():
        return image
    shape = list(image.pixels.shape)
    if image.sample_axis is not None:
        shape[image.sample_axis] = 1
    missing = hidden.reshape(shape)
    return replace(image, missing=missing if image.missing is None else missing | image.missing)


def _pixel_size(tiff: TiffFile) -> tuple[float, float] | None:
    if tiff.ome_metadata:
        return ome.pixel_size(tiff.ome_metadata)
    unit = (tiff.imagej_metadata or {}).get("unit")
    return unit and in_metres((1 / n for n in tiff.pages.first.resolution[::-1] if n), unit)


def _is_camera_raw(first: TiffPage) -> bool:
    file = first.parent.filehandle
    file.seek(8)
    is_canon = file.read(3) == b"CR\x02"
    children = TiffPages(first) if first.subifds else ()
    photometrics = {page.keyframe.photometric for page in (first, *children)}
    return (
        is_canon or first.is_dng or bool(photometrics & {PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW})
    )


def _series_to_keep(tiff: TiffFile, document: Document) -> Iterator[TiffPageSeries]:
    """Every page in some series, except small copies of the noisy image."""
    # tifffile calls a page a level if it is smaller than another, though it may be unrelated.
    found = [level for series in tiff.series for level in series.levels]
    covered = {page.offset for series in found for page in series if page is not None}
    found += [TiffPageSeries([p.aspage()]) for p in tiff.pages if p.offset not in covered]
    for series in map(tiff_pages.present, found):
        tiff_whole.check_pixels(series)
        if series.keyframe.subifds:
            document.drop("the pyramid levels and other sub-images")
        if series.keyframe.is_subifd:
            continue
        # OME counts pages, so none of its own may go.
        if series.keyframe.is_reduced and not tiff.is_ome:
            document.drop("the reduced-size pages")
        else:
            yield series


def _read_series(
    document: Document, part: Part | None, series: TiffPageSeries, streamed: bool
) -> Image:
    key, tiff = series.keyframe, series.keyframe.parent
    assert key.dtype is not None
    pages = [None if page is None else page.aspage() for page in series]
    blank = gdal.no_data(key)
    keyframes = (page.keyframe for page in series if page)
    for keyframe in {frame.offset: frame for frame in keyframes if frame is not None}.values():
        gdal.fill_gaps(keyframe)
    options = _write_options(key, document)
    shape, axes = _shape_and_axes(series)
    samples: Any = tiff_pages.stored(series, shape) if streamed else series.asarray().reshape(shape)
    page_shape = key.shape
    bits = key.bitspersample if key.bitspersample < 8 * key.dtype.itemsize else None
    relaid = series.kind not in _KEPT_KINDS or (series.is_truncated and tiff.is_shaped)

    # In microscopy a palette is only a way to display measured values.
    if key.photometric == PHOTOMETRIC.PALETTE and not (tiff.is_imagej or tiff.is_ome):
        indices = samples.reshape(-1, *page_shape)
        planes, colour = _expand_palettes(indices, pages, document)
        options |= {"photometric": _PHOTOMETRIC[colour], "colormap": None}
        bits, relaid = None, relaid or tiff.is_shaped
        if blank is not None:  # An index that stands for no data becomes transparency.
            alpha = np.uint8(255) * (indices != blank)[..., None]
            planes = np.concatenate([planes.reshape(*indices.shape, -1), alpha], axis=-1)
            options["extrasamples"], blank = (EXTRASAMPLE.UNASSALPHA,), None
        if planes.ndim > indices.ndim:
            shape, axes = (*shape, planes.shape[-1]), axes + "S"
            options["planarconfig"] = "contig"
        samples, page_shape = planes.reshape(shape), planes.shape[1:]
    if bits and samples.dtype.kind != "u":
        bits = None  # 24-bit floats and the like are widened
    if bits:
        if options["compression"] != COMPRESSION.NONE:
            document.note(f"{bits}-bit samples written uncompressed")
        options |= {"compression": COMPRESSION.NONE, "predictor": False, "tile": None}

    image = _split_samples(samples, axes, key, options)
    if relaid:
        options["metadata"] = {"axes": axes}
    # ImageJ reads only the first page's tags, and expects all planes to follow its pixels.
    if relaid or series.kind == "imagej" or len(pages) * key.size != series.size:
        spans = [(key, slice(None))]
    else:
        spans = [(page, slice(i, i + 1)) for i, page in enumerate(pages) if page is not None]
    runs = [
        _Run(page.index, span, tiff_tags.copy_tags(page, document, standard_only=relaid))
        for page, span in spans
    ]
    # Levels that stand for measurements must not be stretched to another type's white.
    is_calibrated = gdal.is_calibrated(key) or "cf" in (tiff.imagej_metadata or {})
    image = replace(
        image,
        bits=bits,
        blank=None if blank is None or math.isnan(blank) else blank,
        rescale=UNSCALED if is_calibrated else None,
        is_inverted=key.photometric == PHOTOMETRIC.MINISWHITE,
    )
    if any(page is None for page in pages):
        absent = np.reshape([page is None for page in pages], shape[: -len(page_shape)])
        image = replace(image, missing=absent[(..., *[None] * len(page_shape))])
    layout = _Layout(
        runs,
        page_shape,
        options,
        image.type_name,
        tiff.byteorder,
        tiff.is_bigtiff,
        part,
    )
    return replace(image, native=layout)


def _shape_and_axes(series: TiffPageSeries) -> tuple[tuple[int, ...], str]:
    """The series without axes of length one, and with `I` for each axis of unknown meaning."""
    key = series.keyframe
    kept = [(n, a) for n, a in zip(series.shape, series.axes, strict=True) if n > 1 or a in "YX"]
    shape = tuple(n for n, _ in kept)
    axes = "".join(a if a in "YXSCZT" else "I" for _, a in kept)
    if shape[-key.ndim :] == key.shape and "Y" in axes and "X" in axes:
        return shape, axes
    count = series.size // key.size
    return ((count, *key.shape), "I" + key.axes) if count > 1 else (key.shape, key.axes)


def _write_options(key: TiffPage, document: Document) -> dict[str, Any]:
    photometric, compression = PHOTOMETRIC(key.photometric), COMPRESSION(key.compression)
    if photometric == PHOTOMETRIC.YCBCR and compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG):
        photometric = PHOTOMETRIC.RGB  # The decoder converts it.
    if photometric not in (*_COLOUR, PHOTOMETRIC.MASK, PHOTOMETRIC.PALETTE):
        raise FileError(f"has {photometric.name} colour; export it as grey, RGB or CMYK")
    if compression.name not in _KEPT_COMPRESSION:
        document.note(f"{compression.name} compression replaced by lossless Deflate")
        compression = COMPRESSION.ADOBE_DEFLATE
    return {
        "photometric": photometric,
        "planarconfig": key.planarconfig if key.samplesperpixel > 1 else None,
        "extrasamples": key.extrasamples or None,
        "colormap": key.colormap if photometric == PHOTOMETRIC.PALETTE else None,
        "compression": compression,
        "predictor": key.predictor > 1 and compression != COMPRESSION.NONE,
        "tile": key.tile,
        "volumetric": key.is_volumetric,
        "metadata": None,
    }


def _expand_palettes(
    planes: NDArray[Any], pages: list[TiffPage | None], document: Document
) -> tuple[NDArray[Any], Colour]:
    palettes = np.array([page.colormap for page in pages if page]).transpose(0, 2, 1)
    # Entries should have 16 bits, but some writers store 8.
    palettes = (palettes >> 8 if palettes.max() > 255 else palettes).astype(np.uint8)
    colour = palette_colour(document, palettes)
    tables = palettes if colour == "RGB" else palettes[..., 0]
    return np.stack([t.take(p, axis=0) for t, p in zip(tables, planes, strict=True)]), colour


def _split_samples(
    samples: NDArray[Any], axes: str, key: TiffPage, options: dict[str, Any]
) -> Image:
    """Part the alpha from the rest. Only RGB is colour: other samples are separate channels."""
    colour = _COLOUR.get(options["photometric"])
    if options["planarconfig"] is None:
        return Image(samples, axes, colour)
    axis = key.axes.index("S") - key.ndim if "S" in key.axes else -1
    # From the first alpha on, extra samples are masks.
    masks = len(np.trim_zeros(np.array(options["extrasamples"] or ()), "f"))
    pixels, alpha = np.split(samples, [-masks], axis) if masks else (samples, None)
    if pixels.shape[axis] != {"grey": 1, "RGB": 3, "CMYK": 4, None: 0}[colour]:
        colour = None
    if colour != "RGB":
        axes = axes.replace("S", "C" if pixels.shape[axis] > 1 else "S")
    is_premultiplied = EXTRASAMPLE.ASSOCALPHA in key.extrasamples
    image = Image(pixels, axes, None if masks > 1 else colour, alpha, axis)
    # To GDAL, a transparent pixel has no data; and times zero, nothing of a colour is left.
    if alpha is not None and masks == 1 and (is_premultiplied or key.is_geotiff):
        return replace(image, missing=alpha == 0, is_premultiplied=is_premultiplied)
    return image


def _new_layout(image: Image, position: int, document: Document) -> _Layout:
    """The layout for an image that did not come from a TIFF."""
    shape, axis = list(image.samples().shape), image.sample_axis
    if axis is None and image.axes.endswith("YXC"):
        axis = -1
    photometric = _PHOTOMETRIC.get(image.colour, PHOTOMETRIC.MINISBLACK)
    options: dict[str, Any] = {
        "photometric": PHOTOMETRIC.MINISWHITE if image.is_inverted else photometric,
        "compression": COMPRESSION.ADOBE_DEFLATE,
        "metadata": {"axes": image.axes} if image.is_stack else None,
    }
    if axis is not None and shape[axis] == 1:
        del shape[axis]
    elif axis is not None:
        options["planarconfig"] = "contig" if axis == -1 else "separate"
    if image.alpha is not None:
        options["extrasamples"] = ["assocalpha" if image.is_premultiplied else "unassalpha"]
    runs = [_Run(position, slice(None), tiff_tags.tags_from_metadata(document))]
    page_ndim = 3 if "planarconfig" in options else 2
    return _Layout(runs, tuple(shape[-page_ndim:]), options, image.type_name)


def _write(path: Path, document: Document) -> None:
    calls: list[tuple[int, dict]] = []
    for position, image in enumerate([*document.images, *document.copied]):
        layout = image.native or _new_layout(image, position, document)
        calls += _calls(image, layout, document, path.name)
    calls.sort(key=lambda call: call[0])
    size = sum(image.pixels.size * image.pixels.dtype.itemsize for image in document.images)
    bigtiff = layout.bigtiff or size > _CLASSIC_BYTES
    tiff_tags.add_history(calls[0][1]["extratags"], document)
    calls[0][1]["extratags"] += tiff_tags.exif_placeholders(document, bigtiff=bigtiff)
    with TiffWriter(path, bigtiff=bigtiff, byteorder=layout.byteorder, ome=False) as writer:
        for _, arguments in calls:
            writer.write(software=False, **arguments | arguments["data"]())
    tiff_tags.append_exif(path, document)


def _calls(
    image: Image, layout: _Layout, document: Document, name: str
) -> Iterator[tuple[int, dict]]:
    """The position and the arguments of `TiffWriter.write` for each of an image's runs.

    "data" is a function that gives the rest of them, so that pages are computed as they are due.
    """
    samples, options = image.samples(), layout.options | {"bitspersample": image.bits}
    retyped = image.type_name != layout.type_name
    if retyped and options["photometric"] == PHOTOMETRIC.PALETTE:
        document.drop("the display palette")
        options |= {"photometric": PHOTOMETRIC.MINISBLACK, "colormap": None}
    is_streamed = isinstance(samples, Streamed)
    pages = pages_of(samples, len(layout.page_shape))

    def data(span: slice) -> dict[str, Any]:
        if not is_streamed:
            planes = samples.reshape(-1, *layout.page_shape)[span]
            return {"data": samples if options["metadata"] else planes}
        if span.stop:
            return {"data": next(pages)[None]}
        count = samples.size // math.prod(layout.page_shape)
        shape = samples.shape if options["metadata"] else (count, *layout.page_shape)
        return {"data": pages, "shape": shape, "dtype": samples.dtype, "tile": None}

    for position, span, stored in layout.runs:
        tags, resolution = tiff_tags.split_resolution(stored)
        for tag in [tag for tag in tags if retyped and tag.code in tiff_tags.TYPE_BOUND]:
            document.drop(f"the {Base(int(tag.code)).name} tag")
            tags.remove(tag)
        tags = gdal.renewed(tags, image, document, retyped=retyped)
        if layout.part and position == 0:
            at = [tag.code for tag in tags].index(Base.ImageDescription)
            first = document.images[0]
            dtype = first.pixels.dtype if first.type_name != first.native.type_name else None
            settings = document.history.settings if document.history else ""
            xml, identity = layout.part.for_output(name, settings)
            tags[at] = tags[at]._replace(value=ome.renewed(xml, dtype, identity))
        yield position, {"data": partial(data, span), "extratags": tags, **options, **resolution}


TIFF = Format(
    "TIFF",
    (".tif", ".tiff", ".ome.tif", ".ome.tiff"),
    rb"II[*+]\0|MM\0[*+]",
    _read,
    _write,
    tiff_tags.read_history,
    stream=_read,
    has_series=True,
    has_blank=True,
)
