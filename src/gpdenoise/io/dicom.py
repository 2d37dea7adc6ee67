"""DICOM, through pydicom. The output is a derived image of a new series, with its source's tags."""

import copy
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np
import pydicom
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.pixels import get_decoder
from pydicom.pixels.utils import get_nr_frames

from gpdenoise.io import dicom_codecs
from gpdenoise.io.dicom_derived import mark_derived
from gpdenoise.io.document import Document, History, open_unzipped
from gpdenoise.io.errors import BILEVEL, CUT_SHORT, FileError, check_length, check_size
from gpdenoise.io.extras import DICOM
from gpdenoise.io.image import Image
from gpdenoise.io.lengths import in_metres

_PIXEL_DATA = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
# What shows, measures or vouches for the noisy pixels.
_STALE = ("IconImageSequence", "DigitalSignaturesSequence", "MACParametersSequence")
_STALE += ("SmallestPixelValueInSeries", "LargestPixelValueInSeries")  # type: ignore[assignment]
_OFFSET_TABLES = ("ExtendedOffsetTable", "ExtendedOffsetTableLengths")
# Files that differ in one of these are not slices of one volume.
_VOLUME_KEYS = (
    *("SeriesInstanceUID", "Rows", "Columns", "SamplesPerPixel", "PhotometricInterpretation"),
    *("PixelSpacing", "ImageType", "EchoTime", "TemporalPositionIdentifier", "DiffusionBValue"),
)
_BEST_RLE = 64  # bytes for a byte
_LOSSY = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)
_SYNTAXES = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}

dicom_codecs.register()


def read(path: Path) -> Document:
    dataset = _dataset(path)
    _check_is_image(dataset)
    frames = get_nr_frames(dataset, warn=False)
    check_size(frames * dataset.Rows * dataset.Columns)
    if dataset.BitsAllocated == 1:
        raise FileError(BILEVEL)
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        raise FileError("has a colour palette; export it as RGB or grey")
    if "TransferSyntaxUID" not in dataset.file_meta:
        dataset.file_meta.TransferSyntaxUID = _SYNTAXES[dataset.original_encoding]  # type: ignore[index]
    if dataset.file_meta.TransferSyntaxUID == uid.RLELossless:
        check_length(frames * dataset.Rows * dataset.Columns // _BEST_RLE, len(dataset.PixelData))
    pixels, _ = get_decoder(dataset.file_meta.TransferSyntaxUID).as_array(dataset)
    for keyword in _PIXEL_DATA:
        if keyword in dataset:
            dataset[keyword].value = b""
    is_rgb, bits = dataset.SamplesPerPixel == 3, dataset.get("BitsStored")
    # There may be more frames than the header counts.
    outer = _frame_axis(dataset) if pixels.ndim > 2 + is_rgb else ""
    blank, blank_limit = _padding(dataset, pixels.dtype)
    image = Image(
        pixels.astype(pixels.dtype.newbyteorder("="), copy=False),
        outer + ("YXS" if is_rgb else "YX"),
        "RGB" if is_rgb else "grey",
        sample_axis=-1 if is_rgb else None,
        bits=bits if bits != 8 * pixels.itemsize else None,
        blank=blank,
        blank_limit=blank_limit,
        rescale=_rescale(dataset, pixels.ndim),
        is_inverted=dataset.PhotometricInterpretation == "MONOCHROME1",
        pixel_size=in_metres(dataset.get("PixelSpacing"), "mm"),
    )
    return Document(DICOM, [image], native=[("the DICOM tags", dataset)])


def _dataset(path: Path, *, stop_before_pixels: bool = False) -> Dataset:
    with open_unzipped(path) as file:
        stream = cast(BinaryIO, file)
        dataset = pydicom.dcmread(stream, stop_before_pixels=stop_before_pixels, force=True)
    dataset.buffer = None  # A zipped file's stream cannot be copied with it.
    return dataset


def _check_is_image(dataset: Dataset) -> None:
    kind = uid.UID(
        dataset.get("SOPClassUID") or dataset.file_meta.get("MediaStorageSOPClassUID", "")
    )
    has_pixels = any(keyword in dataset for keyword in _PIXEL_DATA)
    # pydicom gives what it has read when a file ends early.
    if not has_pixels and ("Image Storage" in kind.name or not kind):
        raise EOFError(f"{CUT_SHORT}, or has no pixels")
    is_computed = dataset.get("Modality") in ("SEG", "RTDOSE")
    if not has_pixels or is_computed or re.search("Dose|Segmentation", kind.name):
        raise FileError("is a DICOM index, report, plan, dose or segmentation; give the images")


def _padding(dataset: Dataset, dtype: np.dtype) -> list[Any]:
    """The level of the pixels that pad the image, and the far end of any range of such levels."""
    kind = {"float32": "Float", "float64": "DoubleFloat"}.get(dtype.name, "")
    ends = [dataset.get(f"{kind}PixelPadding{end}") for end in ("Value", "RangeLimit")]
    # Some scanners give a negative level as its unsigned bits.
    return [
        np.array(end).astype(dtype).item() if isinstance(end, int | float) else None for end in ends
    ]


def _rescale(dataset: Dataset, ndim: int) -> tuple[Any, Any]:
    pairs = [
        (float(item.get("RescaleSlope") or 1), float(item.get("RescaleIntercept") or 0))
        for item in _functional_groups(dataset, "PixelValueTransformationSequence") or [dataset]
    ]
    if len(set(pairs)) == 1:
        return pairs[0]
    # A frame's own items come last, and overrule a shared one.
    frames = get_nr_frames(dataset, warn=False)
    slopes, intercepts = np.transpose(pairs[-frames:]).reshape(2, frames, *[1] * (ndim - 1))
    return (slopes, intercepts) if frames > 1 else pairs[-1]


def _functional_groups(dataset: Dataset, keyword: str) -> list[Dataset]:
    """One kind of item of an enhanced file: shared, or one for each frame."""
    groups = [
        *dataset.get("SharedFunctionalGroupsSequence", ()),
        *dataset.get("PerFrameFunctionalGroupsSequence", ()),
    ]
    return [item for group in groups for item in group.get(keyword, ())]


def _frame_axis(dataset: Dataset) -> str:
    planes = _functional_groups(dataset, "PlanePositionSequence")
    positions = [plane.ImagePositionPatient for plane in planes if "ImagePositionPatient" in plane]
    if _is_volume(positions):
        return "Z"
    return "T" if "FrameTime" in dataset or "FrameTimeVector" in dataset else "I"


def _is_volume(positions: Sequence[Any]) -> bool:
    """Whether each slice lies beyond the last."""
    steps = np.diff(np.array(positions, float), axis=0) if len(positions) > 1 else None
    return steps is not None and bool((steps @ steps[0] > 1e-6).all())


def volumes(paths: Sequence[Path]) -> list[list[Path]]:
    groups = defaultdict(list)
    for path in paths:
        with suppress(Exception):  # A file with no geometry, or a damaged one, stands alone.
            header = _dataset(path, stop_before_pixels=True)
            orientation = np.array(header.ImageOrientationPatient, float)
            position = np.array(header.ImagePositionPatient, float)
            depth = np.cross(orientation[:3], orientation[3:]) @ position
            key = [str(header.get(keyword)) for keyword in _VOLUME_KEYS]
            if get_nr_frames(header, warn=False) == 1:
                groups[path.parent, *orientation.round(3), *key].append((depth, path))
    stacks = (zip(*sorted(group), strict=True) for group in groups.values())
    return [list(files) for depths, files in stacks if _is_volume(np.c_[list(depths)].tolist())]


def write(path: Path, document: Document) -> None:
    (image,), ((_, source),) = document.images, document.native
    dataset = copy.deepcopy(source)
    data = _store(dataset, image, document)
    mark_derived(dataset, data, document.history or History("", ""))
    for keyword in _STALE:
        if dataset.pop(keyword, None) is not None:
            document.drop(f"the {keyword} tag")
    dataset.preamble = None  # It may be a TIFF header, with offsets into the old file.
    stream = BytesIO()  # pydicom would rewrap a disk's error, and lose its number.
    pydicom.dcmwrite(stream, dataset, enforce_file_format=True)
    path.write_bytes(stream.getbuffer())


def _store(dataset: Dataset, image: Image, document: Document) -> bytes:
    """Put the pixels into the dataset, and give their bytes."""
    pixels, syntax = image.pixels, dataset.file_meta.TransferSyntaxUID
    if syntax in _LOSSY:
        dataset.LossyImageCompression = "01"
    if syntax.is_compressed:
        document.note(f"{syntax.name} written uncompressed")
        syntax = dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        for keyword in _OFFSET_TABLES:
            dataset.pop(keyword, None)
    if image.colour == "RGB":
        if dataset.PhotometricInterpretation != "RGB":
            document.note(f"{dataset.PhotometricInterpretation} colour written as RGB")
        dataset.PhotometricInterpretation, dataset.PlanarConfiguration = "RGB", 0
    data = pixels.astype(
        pixels.dtype.newbyteorder("<" if syntax.is_little_endian else ">")
    ).tobytes()
    element = dataset[next(keyword for keyword in _PIXEL_DATA if keyword in dataset)]
    element.value = data + bytes(len(data) % 2)
    if pixels.dtype.kind != "f":
        element.VR = "OB" if pixels.itemsize == 1 else "OW"
    for keyword, extreme in (
        ("SmallestImagePixelValue", np.min),
        ("LargestImagePixelValue", np.max),
    ):
        if keyword in dataset:
            dataset.add_new(
                keyword, "US" if pixels.dtype.kind == "u" else "SS", int(extreme(pixels))
            )
    return data


def comments(path: Path) -> str:
    return str(_dataset(path, stop_before_pixels=True).get("DerivationDescription"))
