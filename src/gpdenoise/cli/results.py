"""What became of one file of a run."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from gpdenoise.cli.console import Record
from gpdenoise.cli.failures import Failure
from gpdenoise.cli.paths import Job
from gpdenoise.engine.tally import Tally


@dataclass(frozen=True)
class FileResult:
    job: Job
    failure: Failure | None = None
    is_skipped: bool = False  # as an earlier run finished it
    noise: tuple[Record, ...] = ()  # of each of its images
    noise_words: str = ""
    removed: tuple[Tally, ...] = ()  # from each of its images
    notes: tuple[str, ...] = ()
    seconds: float = 0

    def line(self, targets: Mapping[str, Path]) -> str:
        if self.failure:
            return str(self.failure)
        written = " and ".join(map(str, targets.values()))
        removed = f", {Tally.total(list(self.removed)).describe()}" if self.removed else ""
        return "; ".join(
            [f"{self.noise_words}{removed}, {self.seconds:.1f} s -> {written}", *self.notes]
        )

    def record(self, targets: Mapping[str, Path]) -> Record:
        source = {"input": self.job.source}
        if self.failure:
            return {**source, "error": str(self.failure)}
        if self.is_skipped:
            return {**source, **targets, "skipped": True}
        removed = [tally.to_record() for tally in self.removed]
        found = {"noise": self.noise, "removed": removed, "notes": self.notes}
        return {**source, **found, **targets, "seconds": round(self.seconds, 3)}
