"""`gpdenoise INPUT...`: decide what is left to do, and say how it went."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import click

from gpdenoise import io
from gpdenoise.cli import console, earlier, paths
from gpdenoise.cli.cluster import connected
from gpdenoise.cli.denoise import Unit
from gpdenoise.cli.failures import Failure, attempt_aloud, exit_status, explain
from gpdenoise.cli.paths import Job
from gpdenoise.cli.report_index import index_path, make_index
from gpdenoise.cli.results import FileResult
from gpdenoise.cli.settings import Settings
from gpdenoise.cli.units import units_of, with_other_parts
from gpdenoise.cli.work import work
from gpdenoise.report import pages
from gpdenoise.report.index_page import is_index


def run(
    inputs: Sequence[Path],
    output: str | None,
    settings: Settings,
    *,
    scheduler: str | None,
    as_json: bool,
) -> int:
    jobs = list(paths.plan(inputs, output))
    index = index_path(inputs, output)
    has_index = bool(index and paths.is_image(index) and is_index(index))
    # A pattern such as * takes in what earlier runs made.
    made_before = earlier.outputs_among(jobs) | ({index} if has_index else set())
    jobs, stacks = with_other_parts([job for job in jobs if job.source not in made_before])
    try:
        settings = settings.loaded()
    except (OSError, ValueError) as error:
        raise click.BadParameter(str(error), param_hint="'--model'") from error
    label = jobs[0].source.name if len(jobs) == 1 else f"{len(jobs)} files"
    volumes = (
        []
        if settings.axes
        else stacks + io.volumes(list(dict.fromkeys(job.source for job in jobs)))
    )
    units, settled, stop = _surveyed(units_of(jobs, volumes), settings)
    if stop:
        if as_json:
            console.print_json([stop.record({})])
        return exit_status([stop.failure])

    def tell(result: FileResult) -> None:
        if result.job.is_wanted:
            console.say(result.job.source, result.line(settings.targets(result.job)))

    with connected(scheduler) as cluster, console.progress_bar(label) as bar:
        if skipped := sum(result.is_skipped for result in settled):
            console.say(label, f"{skipped} output(s) already made with these settings")
        made = [
            result for result in work(units, settings, cluster, bar, tell) if result.job.is_wanted
        ]
    by_paths = {(result.job.source, result.job.target): result for result in settled + made}
    results = [by_paths[job.source, job.target] for job in jobs]
    failures = [result.failure for result in results]
    if index and (settings.report or (has_index and any(result.job.stale for result in made))):
        failures.append(attempt_aloud(index, _update_index, index, results, settings.overwrite))
    if as_json:
        console.print_json([result.record(settings.targets(result.job)) for result in results])
    return exit_status(failures)


def _update_index(index: Path, results: Sequence[FileResult], overwrite: bool) -> None:
    make_index(index, results, overwrite)
    listed = pages.summary_of(index).get("pages")
    if listed and not any((index.parent / name).exists() for name in listed):
        index.unlink()


class _Survey(NamedTuple):
    units: list[Unit]  # that have work to do
    settled: list[FileResult]  # finished already, or refused
    stop: FileResult | None = None  # an output that has other settings


def _surveyed(units: list[Unit], settings: Settings) -> _Survey:
    guard = paths.Guard(job.source for unit in units for job in unit)
    survey = _Survey([], [])
    for unit in units:
        jobs = []
        for job in unit:
            try:
                jobs.append(_checked(job, settings, guard))
                if not jobs[-1].is_wanted:
                    survey.settled.append(FileResult(job, is_skipped=True))
            except (io.FileError, OSError) as error:
                jobs.append(job._replace(is_wanted=False))
                survey.settled.append(
                    refused := FileResult(job, Failure(explain(error, job.source)))
                )
                console.say(job.source, refused.failure)
                if isinstance(error, earlier.OtherSettingsError):
                    return survey._replace(stop=refused)
        if any(job.is_wanted for job in jobs):
            survey.units.append(tuple(jobs))
    return survey


def _checked(job: Job, settings: Settings, guard: paths.Guard) -> Job:
    """The job, in the light of what is there already."""
    if not paths.is_image(job.source):  # Reading has the better message.
        return job
    targets = settings.targets(job).values()
    for target in targets:
        guard.claim(target, job.source)
    history = cache(partial(settings.history, job))  # It reads the whole input.
    finished = [earlier.is_finished(target, history, settings, guard) for target in targets]
    if all(finished):
        return job._replace(is_wanted=False)
    return job._replace(stale=earlier.stale_companions(job, history, settings, guard))
