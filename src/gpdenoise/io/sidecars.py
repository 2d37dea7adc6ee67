"""Small files that other programs find by an image's name, and that denoising leaves true."""

import re
from pathlib import Path

from gpdenoise.atomic import written_whole
from gpdenoise.io import Document, split_name

# Georeferencing, and a diffusion scan's gradients.
_AFTER_STEM = (".wld", ".prj", ".bval", ".bvec")
_AFTER_NAME = (".aux.xml", ".msk")
_STATISTICS = re.compile(rb'\s*(<MDI key="STATISTICS_.*?</MDI>|<Histograms>.*?</Histograms>)', re.S)


def copy_sidecars(source: Path, target: Path, document: Document, *, overwrite: bool) -> None:
    """Give the output its own, and say so in the document's notes."""
    for (start, end), name in zip(_names(source), _names(target), strict=True):
        spellings = (source.with_name(start + case) for case in (end, end.upper()))
        old, new = next(filter(Path.is_file, spellings), None), target.with_name("".join(name))
        if not old or (new.exists() and new.samefile(old)):
            continue
        data = old.read_bytes()
        data = _STATISTICS.sub(b"", data) if old.suffix.lower() == ".xml" else data
        if overwrite or not new.exists():
            with written_whole(new, overwrite=overwrite, source=old) as temporary:
                temporary.write_bytes(data)
            document.note(f"copied {old.name}")
        elif new.read_bytes() != data:
            document.note(f"{new.name} exists and differs from {old.name}, so it was left")


def _names(image: Path) -> list[tuple[str, str]]:
    """The start and the end of each name that one may have."""
    stem, last = split_name(image)[0], image.suffix.lower() or "."
    # A world file is .tfw or .tifw for a .tif.
    worlds = (f"{last[:2]}{last[-1:]}w", f"{last}w")
    names = [(stem, end) for end in _AFTER_STEM] + [(image.stem, end) for end in worlds]
    return names + [(image.name, end) for end in _AFTER_NAME]
