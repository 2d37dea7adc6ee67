"""Write results into the docs, between `<!-- table: NAME -->` and `<!-- end: NAME -->`."""

from collections.abc import Iterable, Sequence
from pathlib import Path


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def read_table(page: Path, name: str) -> dict[str, dict[str, str]]:
    """Each row by its first cell, and its cells by their column's heading."""
    text = page.read_text(encoding="utf-8").partition(f"<!-- table: {name} -->")[2]
    lines = text.partition("<!-- end")[0].splitlines()
    header, _, *rows = (line[2:-2].split(" | ") for line in lines if line.startswith("|"))
    return {row[0]: dict(zip(header, row, strict=True)) for row in rows}


def replace_table(
    page: Path, name: str, header: Sequence[str], rows: Iterable[Sequence[str]], note: str = ""
) -> None:
    """Print a table, with a note below it, and put it in `page` in place of the last one.

    A page that lacks the markers gets them at its end, so a long run is never lost.
    """
    body = f"{markdown_table(header, rows)}\n\n{note}".strip()
    print(body, end="\n\n")
    start, end = f"<!-- table: {name} -->", f"<!-- end: {name} -->"
    text = page.read_text(encoding="utf-8") if page.exists() else ""
    if start not in text:
        text = f"{text}\n{start}\n{end}\n".lstrip()
    before, _, rest = text.partition(start)
    _, closed, after = rest.partition(end)
    if not closed:
        raise ValueError(f"{page} opens the table {name!r} but never closes it; add {end}")
    page.parent.mkdir(parents=True, exist_ok=True)
    page.write_text(f"{before}{start}\n\n{body}\n\n{end}{after}", encoding="utf-8")
