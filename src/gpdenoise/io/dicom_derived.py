"""Make a DICOM dataset a derived image, in a new series, that names its source."""

import hashlib

from pydicom import uid
from pydicom.dataset import Dataset

from gpdenoise.io.document import History

_SERIES_STEP = 10_000  # past the numbers that scanners give
_MARK = "denoised"
_MAX_NAME, _MAX_DESCRIPTION = 64, 1024


def mark_derived(dataset: Dataset, pixel_data: bytes, history: History) -> None:
    if "SOPInstanceUID" in dataset:
        dataset.SourceImageSequence = [_reference_to(dataset)]
    # The new UIDs follow from the old, so that slices done in other runs or processes agree.
    digest = hashlib.sha256(pixel_data).hexdigest()
    for keyword, salt in (("SeriesInstanceUID", ""), ("SOPInstanceUID", history.key + digest)):
        sources = [keyword, str(dataset.get(keyword)), history.settings, salt]
        setattr(dataset, keyword, uid.generate_uid(entropy_srcs=sources))
    number = dataset.get("SeriesNumber")
    dataset.SeriesNumber = ((number if isinstance(number, int) else 0) + _SERIES_STEP) % 2**31
    name = str(dataset.get("SeriesDescription") or "")[: _MAX_NAME - len(_MARK) - 1]
    dataset.SeriesDescription = f"{name} {_MARK}".strip()
    dataset.setdefault("ImageType", ["DERIVED", "SECONDARY"])
    for element in dataset.iterall():
        if element.keyword in ("ImageType", "FrameType"):
            element.value = ["DERIVED", *(element.value[1:] if element.VM > 1 else ["SECONDARY"])]
    if history.settings:
        earlier = dataset.get("DerivationDescription")
        text = f"{earlier}; {history}" if earlier else str(history)
        dataset.DerivationDescription = text[-_MAX_DESCRIPTION:]


def _reference_to(source: Dataset) -> Dataset:
    purpose, reference = Dataset(), Dataset()
    purpose.CodeValue, purpose.CodingSchemeDesignator = "121322", "DCM"
    purpose.CodeMeaning = "Source image for image processing operation"
    reference.ReferencedSOPClassUID = source.get("SOPClassUID")
    reference.ReferencedSOPInstanceUID = source.SOPInstanceUID
    reference.PurposeOfReferenceCodeSequence = [purpose]
    reference.SpatialLocationsPreserved = "YES"
    return reference
