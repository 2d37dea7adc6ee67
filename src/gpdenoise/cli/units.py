"""Which files belong together: the slices of a volume, and the parts of an OME-TIFF."""

from pathlib import Path

import click

from gpdenoise import io
from gpdenoise.cli.denoise import Unit
from gpdenoise.cli.paths import Job
from gpdenoise.cli.settings import volume_digest


def with_other_parts(jobs: list[Job]) -> tuple[list[Job], list[list[Path]]]:
    """Any file of an OME-TIFF stands for all of them. Also gives those that are slices."""
    added, stacks, given, seen = [], [], {job.source for job in jobs}, set()
    for job in jobs:
        if job.source in seen or not (part := io.ome_part(job.source)):
            continue
        try:
            names = part.renamed(job.target.name)
        except io.FileError as error:
            raise click.UsageError(f"{job.source} {error}") from error
        parts = [
            Job(job.source.with_name(old), job.target.with_name(new)) for old, new in names.items()
        ]
        added += [other for other in parts if other.source not in given]
        seen |= {other.source for other in parts}
        stacks += part.stacks()
    return jobs + added, stacks


def units_of(jobs: list[Job], volumes: list[list[Path]]) -> list[Unit]:
    """Each file alone, but the slices of a volume together."""
    by_source = {job.source: job for job in jobs}
    unit_of: dict[Job, Unit] = {}
    for volume in volumes:
        digest = volume_digest(volume)
        unit = tuple(by_source[path]._replace(volume=digest) for path in volume)
        unit_of |= {by_source[path]: unit for path in volume}
    in_order = (unit_of.get(job, (job,)) for job in jobs)
    return list({unit[0]: unit for unit in in_order}.values())
