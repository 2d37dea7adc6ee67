"""DICOM, through pydicom. The output is a derived image of a new series, with its source's tags."""

import copy
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.pixels import get_decoder
from pydicom.pixels.utils import get_nr_frames

from gpdenoise.io import dicom_codecs
from gpdenoise.io.document import Document, History
from gpdenoise.io.errors import BILEVEL, FileError, check_size
from gpdenoise.io.extras import DICOM
from gpdenoise.io.image import UNSCALED, Image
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
_MAX_DESCRIPTION = 1024
_SYNTAXES = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}

dicom_codecs.register()


def read(path: Path) -> Document:
    dataset = pydicom.dcmread(path, force=True)
    if not any(keyword in dataset for keyword in _PIXEL_DATA) or dataset.get("Modality") == "SEG":
        raise FileError("is a DICOM index, report, plan or segmentation; give the images")
    frames = get_nr_frames(dataset, warn=False)
    check_size(frames * dataset.Rows * dataset.Columns)
    if dataset.BitsAllocated == 1:
        raise FileError(BILEVEL)
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        raise FileError("has a colour palette; export it as RGB or grey")
    if "TransferSyntaxUID" not in dataset.file_meta:
        dataset.file_meta.TransferSyntaxUID = _SYNTAXES[dataset.original_encoding]  # type: ignore[index]
    pixels, _ = get_decoder(dataset.file_meta.TransferSyntaxUID).as_array(dataset)
    for keyword in _PIXEL_DATA:
        if keyword in dataset:
            dataset[keyword].value = b""
    is_rgb, bits = dataset.SamplesPerPixel == 3, dataset.get("BitsStored")
    rescales = {
        (float(item.get("RescaleSlope") or 1), float(item.get("RescaleIntercept") or 0))
        for item in _functional_groups(dataset, "PixelValueTransformationSequence") or [dataset]
    }
    # Frames that are scaled differently are denoised as stored, each with its own noise.
    outer = "" if frames == 1 else _frame_axis(dataset) if len(rescales) == 1 else "I"
    image = Image(
        pixels.astype(pixels.dtype.newbyteorder("="), copy=False),
        outer + ("YXS" if is_rgb else "YX"),
        "RGB" if is_rgb else "grey" if dataset.PhotometricInterpretation == "MONOCHROME2" else None,
        sample_axis=-1 if is_rgb else None,
        bits=bits if bits != 8 * pixels.itemsize else None,
        blank=dataset.get("PixelPaddingValue"),
        rescale=rescales.pop() if len(rescales) == 1 else UNSCALED,
        pixel_size=in_metres(dataset.get("PixelSpacing"), "mm"),
    )
    return Document(DICOM, [image], native=[("the DICOM tags", dataset)])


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
            header = pydicom.dcmread(path, stop_before_pixels=True, force=True)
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
    _store(dataset, image, document)
    _mark_derived(dataset, document.history or History("", ""))
    for keyword in _STALE:
        if dataset.pop(keyword, None) is not None:
            document.drop(f"the {keyword} tag")
    dataset.preamble = None  # It may be a TIFF header, with offsets into the old file.
    pydicom.dcmwrite(path, dataset, enforce_file_format=True)


def _store(dataset: Dataset, image: Image, document: Document) -> None:
    pixels, syntax = image.pixels, dataset.file_meta.TransferSyntaxUID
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


def _mark_derived(dataset: Dataset, history: History) -> None:
    # The new UIDs follow from the old, so that slices done in other runs or processes agree.
    for keyword, salt in (("SeriesInstanceUID", history.settings), ("SOPInstanceUID", history)):
        new = uid.generate_uid(entropy_srcs=[keyword, str(dataset.get(keyword)), str(salt)])
        setattr(dataset, keyword, new)
    dataset.setdefault("ImageType", ["DERIVED", "SECONDARY"])
    for element in dataset.iterall():
        if element.keyword in ("ImageType", "FrameType"):
            element.value = ["DERIVED", *(element.value[1:] if element.VM > 1 else ["SECONDARY"])]
    if history.settings:
        earlier = dataset.get("DerivationDescription")
        text = f"{earlier}; {history}" if earlier else str(history)
        dataset.DerivationDescription = text[-_MAX_DESCRIPTION:]


def comments(path: Path) -> str:
    return str(pydicom.dcmread(path, stop_before_pixels=True).get("DerivationDescription"))
