"""What became of one file of a run."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from gpdenoise.cli.console import Record
from gpdenoise.cli.failures import Failure
from gpdenoise.cli.paths import Job


@dataclass(frozen=True)
class FileResult:
    job: Job
    failure: Failure | None = None
    is_skipped: bool = False  # as an earlier run finished it
    noise: tuple[Record, ...] = ()  # of each of its images
    noise_words: str = ""
    notes: tuple[str, ...] = ()
    seconds: float = 0

    def line(self, targets: Mapping[str, Path]) -> str:
        if self.failure:
            return str(self.failure)
        written = " and ".join(map(str, targets.values()))
        return "; ".join([f"{self.noise_words}, {self.seconds:.1f} s -> {written}", *self.notes])

    def record(self, targets: Mapping[str, Path]) -> Record:
        source = {"input": self.job.source}
        if self.failure:
            return {**source, "error": str(self.failure)}
        if self.is_skipped:
            return {**source, **targets, "skipped": True}
        found = {"noise": self.noise, "notes": self.notes}
        return {**source, **found, **targets, "seconds": round(self.seconds, 3)}
