"""The page for a batch. It is made from the files' own pages, whichever run made them."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from gpdenoise.report import pages

_MOST_THUMBNAILS = 300
_ORDER = ("failed", "doubt", "unchanged")  # and then the rest


def is_index(path: Path) -> bool:
    return "pages" in pages.summary_of(path)


def write_index(
    path: Path,
    reports: Iterable[Path],
    failures: Mapping[Path, tuple[str, str]],
    *,
    overwrite: bool,
) -> bool:
    """List these pages, those that the index already has, and the name and cause of each failure.

    All paths are absolute. A failure's is that of the page that it would have had. With no page
    to list, nothing is written and the result is false.
    """
    folder, earlier = path.parent, pages.summary_of(path).get("pages")
    rows = {
        page: summary
        for page in {*reports, *(folder / name for name in earlier or ())} - set(failures)
        if "verdict" in (summary := pages.summary_of(page))
    }
    if not rows:
        return False
    # The way to a page outside this folder would give away where both of them are.
    links = {page: page.relative_to(folder) for page in rows if page.is_relative_to(folder)}
    rows |= {
        page: {"name": name, "verdict": "failed", "error": error}
        for page, (name, error) in failures.items()
    }
    listed: list[dict[str, Any]] = [
        row
        | {
            "link": quote(os.fsencode(links[page].as_posix())) if page in links else "",
            "folders": page.parent.relative_to(folder).parts if page.is_relative_to(folder) else (),
        }
        for page, row in sorted(rows.items())
    ]
    listed.sort(key=lambda row: [row["verdict"] != verdict for verdict in _ORDER])
    context = {
        "summary": {"pages": sorted(link.as_posix() for link in links.values())},
        "rows": listed,
        "counts": Counter(row["verdict"] for row in listed),
        "settings": sorted(
            {row["history"].partition(" key=")[0] for row in listed if "history" in row}
        ),
        "most_thumbnails": _MOST_THUMBNAILS,
    }
    pages.write(path, "index.html", context, overwrite=overwrite or earlier is not None)
    return True
