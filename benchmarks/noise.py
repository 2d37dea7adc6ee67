"""Score denoising with nothing given but the image, and write the tables of docs/noise.md."""

import hashlib
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import gpdenoise
from gpdenoise import estimators
from gpdenoise.noise import Camera, Correlated, Gaussian, NoiseModel, PoissonGaussian, Rician

from .locations import DOCS, RUNS, argument_parser
from .methods import Worker
from .scoring import PEAK, add_noise, centre_crop, psnr, read_set
from .tables import replace_table

Table = tuple[Sequence[str], list[list[str]], str]

REAL_SETS = {"cc15": True, "polyu-canon": True, "confocal": False}  # whether in colour
BLURRED = abs(np.fft.fft2(np.outer([1, 3, 1], [1, 3, 1]), (64, 64))) ** 2
SIMULATED: dict[str, tuple[str, NoiseModel]] = {
    "Gaussian, σ 15": ("test/bsd68", Gaussian(15)),
    "Poisson, 20 photons at white": ("test/bsd68", PoissonGaussian(PEAK / 20)),
    "Poisson-Gaussian, gain 2, σ 5": ("test/bsd68", PoissonGaussian(2, 5)),
    "Rician, σ 15": ("classes/brain-mri/test", Rician(15)),
    "correlated, σ 15": ("test/bsd68", Correlated(BLURRED, 15)),
    "camera, σ 20 at black and 8 at white": (
        "test/bsd68",
        Camera(np.array([0, PEAK]), np.array([[20, 8]]), Correlated(BLURRED).grain),
    ),
}


@dataclass(frozen=True)
class Bench:
    data: Path
    model: str
    workers: int
    every: int

    def read(self, folder: str, colour: bool | None = None) -> list[np.ndarray]:
        """Every image of a small set, and a sample of a large one."""
        images = read_set(self.data / folder, colour=colour)
        return images[:: self.every if len(images) > 15 else 1]

    def denoise(self, image: np.ndarray, **options: object) -> np.ndarray:
        return gpdenoise.denoise(image, model=self.model, workers=1, **options)

    def each(self, score: Callable[..., object], *columns: Iterable[object]) -> np.ndarray:
        """A row of scores for each image, whose number is the first argument."""
        with ThreadPoolExecutor(self.workers) as pool:
            rows = enumerate(zip(*columns, strict=True))
            return np.array(list(pool.map(lambda row: score(row[0], *row[1]), rows)))

    def pairs(self, name: str) -> tuple[list[np.ndarray], list[np.ndarray]]:
        clean, noisy = (self.read(f"real/{name}/{k}", REAL_SETS[name]) for k in ("clean", "noisy"))
        return clean, noisy


def real(bench: Bench) -> Table:
    def score(_: int, clean: np.ndarray, noisy: np.ndarray) -> tuple[float, float]:
        return psnr(clean, noisy), psnr(clean, bench.denoise(noisy))

    rows = []
    for name in REAL_SETS:
        before, after = bench.each(score, *bench.pairs(name)).T
        figures = before.mean(), after.mean(), (after - before).min()
        rows.append([name, str(len(after)), *(f"{figure:.2f}" for figure in figures)])
    return ["set", "images", "input", "result", "least gain"], rows, "PSNR in dB."


def white(bench: Bench) -> Table:
    def score(index: int, clean: np.ndarray, sigma: float) -> list[float]:
        noisy = add_noise(clean, sigma, index)
        return [psnr(clean, bench.denoise(noisy, sigma=given)) for given in (sigma, None)]

    rows = []
    cases = [("test/bsd68", sigma) for sigma in (15, 25, 50)]
    for folder, sigma in cases + [
        (f, 25) for f in ("test/cbsd68", "test/urban13", "classes/text/test")
    ]:
        images = bench.read(folder)[:: 1 if folder == "test/bsd68" else 4]
        given, measured = bench.each(score, images, [sigma] * len(images)).mean(0)
        name = folder.split("/")[1]
        rows.append(
            [name, str(len(images)), str(sigma), f"{given:.2f}", f"{measured - given:+.3f}"]
        )
    return ["set", "images", "σ", "σ given", "change with σ measured"], rows, "PSNR in dB."


def clean(bench: Bench) -> Table:
    rows = []
    for folder in ("test/bsd68", "test/mcmaster", "classes/text/test"):
        change = bench.each(lambda _, x: _rms(bench.denoise(x) - x), bench.read(folder))
        rows.append(
            [folder.split("/")[1], str(len(change)), f"{change.mean():.2f}", f"{change.max():.2f}"]
        )
    return ["set", "images", "mean", "worst"], rows, "The RMS change, in grey levels of 255."


def poisson(bench: Bench) -> Table:
    def score(index: int, image: np.ndarray, peak: int) -> tuple[float, ...]:
        truth, noise = image * peak / image.max(), PoissonGaussian()
        counts = noise.draw(truth, index)
        ours, peer = bench.denoise(counts), _anscombe_bm3d(counts)
        scores = (psnr(truth * PEAK / peak, result * PEAK / peak) for result in (peer, ours))
        return *scores, ours.mean() / truth.mean() - 1

    rows, images = [], [centre_crop(x, 256) for x in bench.read("test/set12")[:: bench.every]]
    for peak in (1, 4, 20):
        peer, ours, bias = bench.each(score, images, [peak] * len(images)).mean(0)
        rows.append([str(peak), f"{peer:.2f}", f"{ours:.2f}", f"{bias:+.2%}"])
    note = f"PSNR in dB on {len(images)} images of Set12, the larger ones cropped to 256×256."
    return ["peak photons", "Anscombe and `bm3d`", "gpdenoise", "mean level"], rows, note


def rician(bench: Bench) -> Table:
    def score(index: int, truth: np.ndarray, sigma: float) -> tuple[float, ...]:
        noisy = Rician(sigma).draw(truth, index)
        results = bench.denoise(noisy, sigma=sigma), bench.denoise(noisy)
        return *(psnr(truth, r) for r in results), *(r[truth == 0].mean() for r in results)

    rows, images = [], bench.read("classes/brain-mri/test")
    for sigma in (10, 25):
        figures = bench.each(score, images, [sigma] * len(images)).mean(0)
        rows.append([str(sigma), *(f"{figure:.2f}" for figure in figures)])
    header = [
        "σ",
        "PSNR, Gaussian",
        "PSNR, measured",
        "background, Gaussian",
        "background, measured",
    ]
    return header, rows, f"{len(images)} brain slices, whose true background is 0."


def kinds(bench: Bench) -> Table:
    def score(index: int, truth: np.ndarray, noise: NoiseModel) -> tuple[float, ...]:
        found = gpdenoise.estimate_noise(noise.draw(truth, index))
        level = _rms(found.draw(truth, 0) - truth) / _rms(noise.draw(truth, 0) - truth)
        return found.kind == noise.kind, abs(level - 1) < 0.05

    def cover(index: int, truth: np.ndarray, noise: NoiseModel) -> float:
        result = gpdenoise.posterior(noise.draw(truth, index), model=bench.model, workers=1)
        return np.mean(np.abs(result.mean - truth) <= 1.96 * result.std)

    rows = []
    for name, (folder, noise) in SIMULATED.items():
        images = bench.read(folder)
        right, close = bench.each(score, images, [noise] * len(images)).mean(0)
        few = images[:: max(len(images) // 6, 1)]
        covered = bench.each(cover, few, [noise] * len(few)).mean()
        rows.append([name, str(len(images)), f"{right:.0%}", f"{close:.0%}", f"{covered:.1%}"])
    header = ["noise", "images", "right kind", "level within 5%", "truth within ±1.96 std"]
    return (
        header,
        rows,
        "BSD68, and brain slices for Rician. The last column uses about six images.",
    )


def speed(bench: Bench) -> Table:
    def seconds(work: Callable[..., object], *arguments: object, **options: object) -> float:
        times = []
        for _ in range(3):
            start = time.process_time()
            work(*arguments, **options)
            times.append(time.process_time() - start)
        return min(times)

    rows = []
    for name in ("cc15", "confocal"):
        image = bench.pairs(name)[1][0]
        plain = seconds(bench.denoise, add_noise(image, 10, 0), sigma=10)
        measuring = seconds(gpdenoise.estimate_noise, image)
        modelled = seconds(bench.denoise, image, noise=gpdenoise.estimate_noise(image))
        rows.append([name, f"{measuring / plain:.0%}", f"{modelled / plain:.2f}"])
    note = "Processor time on one 512×512 image, against denoising it with a sigma given."
    return ["set", "measuring", "denoising real noise"], rows, note


def high_iso(bench: Bench) -> Table:
    """The classic methods assume white noise, so each is given the best of several sigmas."""
    truths, noisies = bench.pairs("cc15")
    side, sigmas = 96, (8, 16, 28)

    def score(_: int, truth: np.ndarray, noisy: np.ndarray, name: str) -> float:
        truth, crop = centre_crop(truth, side), centre_crop(noisy, side)
        if name == "gpdenoise":
            return psnr(truth, bench.denoise(crop, noise=gpdenoise.estimate_noise(noisy)))
        if name == "input":
            return psnr(truth, crop)
        method = getattr(estimators, name.lower())
        return max(psnr(truth, method(crop, sigma, workers=1)) for sigma in sigmas)

    names = ["input", "BM3D", "EPLL", "LSSC", "gpdenoise"]
    truths, noisies = truths[:: bench.every], noisies[:: bench.every]
    row = [f"{bench.each(score, truths, noisies, [n] * len(truths)).mean():.2f}" for n in names]
    note = (
        f"PSNR in dB on the central {side}×{side} pixels of {len(truths)} cc15 images. BM3D, EPLL "
        f"and LSSC get the best σ of {sigmas} for each image, judged against the clean one. "
        "gpdenoise measures the noise on the whole noisy image."
    )
    return names, [row], note


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _anscombe_bm3d(counts: np.ndarray) -> np.ndarray:
    """With Mäkitalo and Foi's closed-form unbiased inverse. The peer's result is kept."""
    path = RUNS / "scores" / "anscombe" / f"{hashlib.sha256(counts.tobytes()).hexdigest()}.npy"
    if not path.exists():
        root = 2 * np.sqrt(counts + 3 / 8)
        scale = 0.7 * PEAK / np.ptp(root)
        with Worker("bm3d") as bm3d:
            root = (bm3d((root - root.min()) * scale + 38, scale) - 38) / scale + root.min()
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, root.astype(np.float32))
    D, c = np.maximum(np.load(path), 2 * np.sqrt(3 / 8)), np.sqrt(3 / 2)
    return D**2 / 4 + c / 4 / D - 11 / 8 / D**2 + 5 / 8 * c / D**3 - 1 / 8


USUAL = (real, clean, kinds, rician, white, poisson, speed)


def main() -> None:
    tables = {table.__name__.replace("_", "-"): table for table in (*USUAL, high_iso)}
    parser = argument_parser(__doc__)
    parser.add_argument(
        "tables", nargs="*", help=f"of {', '.join(tables)} (default: all but the last)"
    )
    parser.add_argument("--model", default="balanced")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument(
        "--every", type=int, default=1, metavar="N", help="thin out the larger sets"
    )
    options = parser.parse_args()
    if unknown := set(options.tables) - set(tables):
        parser.error(f"there is no table {', '.join(unknown)}")
    bench = Bench(options.data, options.model, options.workers, options.every)
    for name in options.tables or list(tables)[:-1]:
        replace_table(DOCS / "noise.md", name, *tables[name](bench))


if __name__ == "__main__":
    main()
