"""Which methods are scored on which images, and what the paper found."""

from typing import NamedTuple

from . import published
from .trials import HALVED, Trial

METRICS = ("psnr", "ssim", "fsim")
_INITIAL = ("bm3d", "epll", "lssc", "mean")


class Column(NamedTuple):
    trial: Trial
    metric: str
    published: dict[str, float]


class Table(NamedTuple):
    methods: tuple[str, ...]
    columns: list[Column]


def _at(figures: dict, position: int) -> dict:
    return {method: row[position] for method, row in figures.items()}


def _by_sigma(dataset: str, sigmas: tuple[int, ...], every: int, figures: dict) -> list[Column]:
    return [
        Column(Trial(dataset, sigma, every), "psnr", _at(figures, position))
        for position, sigma in enumerate(sigmas)
    ]


def _by_metric(trial: Trial, figures: dict) -> list[Column]:
    return [Column(trial, name, _at(figures, position)) for position, name in enumerate(METRICS)]


SET12 = Trial("set12", 25)
BSDS500 = Trial("bsds500", 25)
_TABLE_1 = _by_sigma("set12", (10, 15, 20, 50, 100), 1, published.TABLE_1)
_TABLE_2 = (*_INITIAL, "uniform", "gp")
_PSNR, _SSIM, _FSIM = _by_metric(BSDS500, _at(published.TABLE_2, 1))

TABLES = {
    "table-1": Table(
        (*_TABLE_2, "gp25", "built-in"), [*_TABLE_1[:3], Column(SET12, "psnr", {}), *_TABLE_1[3:]]
    ),
    "table-2-sigma-25": Table(
        _TABLE_2, [_PSNR, _SSIM, _FSIM._replace(trial=Trial("bsds500", 25, 5))]
    ),
    "table-2": Table(
        _TABLE_2,
        _by_metric(Trial("bsds500", 10, 5), _at(published.TABLE_2, 0))
        + _by_metric(Trial("bsds500", 50, 5), _at(published.TABLE_2, 2)),
    ),
    "table-3": Table(
        (*_INITIAL, "gp"), _by_sigma("bsds300", (25, 35, 45, 55), 5, published.TABLE_3)
    ),
    "table-4": Table(_TABLE_2, _by_metric(Trial(HALVED, 50, 5), published.TABLE_4)),
}
