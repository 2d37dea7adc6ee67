"""Write a page whole or not at all, and read back what it says of itself."""

import json
import math
import re
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpdenoise.atomic import written_whole

if TYPE_CHECKING:
    import jinja2

_SUMMARY = re.compile(rb'<script type="application/json" id="gpdenoise">(.*)</script>')
_HEAD_LINES = 8


def write(path: Path, template: str, context: dict[str, Any], *, overwrite: bool) -> None:
    """The context's `summary` is what `summary_of` gives back."""
    page = _environment().get_template(template).render(context).encode(errors="replace")
    if overwrite and path.is_file() and path.read_bytes() == page:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with written_whole(path, overwrite=overwrite) as temporary:
        temporary.write_bytes(page)


def summary_of(path: Path) -> dict[str, Any]:
    """Empty for anything but a page that `write` made."""
    try:
        with path.open("rb") as file:
            found = _SUMMARY.search(b"".join(file.readline(2**24) for _ in range(_HEAD_LINES)))
        summary = json.loads(found[1]) if found else {}
    except OSError, ValueError:
        return {}
    return summary if isinstance(summary, dict) else {}


@cache
def _environment() -> jinja2.Environment:
    import jinja2  # A run without a report does not wait for it.

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("gpdenoise.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters["number"] = _number
    return environment


def _number(value: float, beside: float = 0) -> str:
    """Three digits, or as many as tell it from a value `beside` it."""
    gap = abs(value - beside)
    digits = 3 + (max(int(math.log10(abs(value) / gap) + 0.5), 0) if value and gap else 0)
    is_whole = 10 ** (digits - 1) <= abs(value) < 1e6
    text = f"{value:.0f}" if is_whole else f"{value + 0:.{digits}g}"
    return re.sub(r"e\+?(-?)0?", r"e\1", text).replace("-", "−")
