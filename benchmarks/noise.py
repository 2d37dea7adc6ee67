"""Score denoising with nothing given but the image, and write the tables of docs/noise.md."""

import hashlib
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter
from skimage.io import imread

import gpdenoise
from gpdenoise.noise import Camera, Correlated, Gaussian, NoiseModel, PoissonGaussian, Rician

from .locations import DOCS, RUNS, argument_parser
from .methods import Worker
from .scoring import PEAK, add_noise, centre_crop, psnr, read_set
from .tables import replace_table

Table = tuple[Sequence[str], list[list[str]], str]

REAL_SETS = ("cc15", "polyu-canon", "phones", "frames", "confocal", "widefield", "low-light")
BLURS = (0.5, 0.7, 1, 1.4, 2, 2.8, 4)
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

    def read(self, folder: str) -> list[np.ndarray]:
        """Every image of a small set, and a sample of a large one."""
        return self._thinned(read_set(self.data / folder))

    def denoise(self, image: np.ndarray, **options: object) -> np.ndarray:
        return gpdenoise.denoise(image, model=self.model, workers=1, **options)

    def each(self, score: Callable[..., object], *columns: Iterable[object]) -> np.ndarray:
        """A row of scores for each image, whose number is the first argument."""
        with ThreadPoolExecutor(self.workers) as pool:
            rows = enumerate(zip(*columns, strict=True))
            return np.array(list(pool.map(lambda row: score(row[0], *row[1]), rows)))

    def pairs(self, name: str) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """The twins and the noisy images, in their files' own levels."""
        paths = (sorted((self.data / "real" / name / k).iterdir()) for k in ("clean", "noisy"))
        clean, noisy = (
            [np.atleast_3d(imread(x))[..., :3].squeeze() / 1 for x in self._thinned(folder)]
            for folder in paths
        )
        return clean, noisy

    def _thinned[Item](self, items: list[Item]) -> list[Item]:
        return items[:: self.every if len(items) > 15 else 1]


def real(bench: Bench) -> Table:
    def score(_: int, twin: np.ndarray, noisy: np.ndarray, name: str) -> list[float]:
        if name == "frames":  # what lies over 256 pixels away does not reach the scored part
            noisy, twin = _middle(noisy, 1024), _middle(twin, 512)
        blurs = (gaussian_filter(noisy, width, axes=(0, 1)) for width in BLURS)
        results = (gpdenoise.denoise(noisy, model=model, workers=1) for model in models)
        best_blur = max(_real_psnr(name, twin, blurred) for blurred in blurs)
        return [
            _real_psnr(name, twin, noisy),
            best_blur,
            *(_real_psnr(name, twin, x) for x in results),
        ]

    rows, models = [], ("fast", bench.model)
    for name in REAL_SETS:
        twins, noisies = bench.pairs(name)
        scores = bench.each(score, twins, noisies, [name] * len(twins))
        least = [(scores[:, 2:] - scores[:, i, None]).min(0) for i in (0, 1)]
        figures = [f"{mean:.2f}" for mean in scores.mean(0)]
        rows.append([name, str(len(twins)), *figures, *(f"{a:+.2f}, {b:+.2f}" for a, b in least)])
    header = ["set", "images", "input", "best blur", *(f"`{model}`" for model in models)]
    note = (
        "Mean PSNR in dB against the mean of many exposures, and then each model's worst image. "
        f"The best blur is the Gaussian of {BLURS[0]} to {BLURS[-1]} pixels that suits each image "
        "best, which no user could know. Frames are scored on their middle 512×512. In widefield "
        "and low-light, a gain and an offset are fitted first, and the peak is the twin's range."
    )
    return [*header, "least gain", "least lead over the blur"], rows, note


def _middle(image: np.ndarray, side: int) -> np.ndarray:
    """Round the middle 512×512, which starts at a multiple of 16."""
    top, left = ((length - 512) // 32 * 16 - (side - 512) // 2 for length in image.shape[:2])
    return image[top : top + side, left : left + side]


def _real_psnr(name: str, twin: np.ndarray, result: np.ndarray) -> float:
    if name not in ("widefield", "low-light"):
        return psnr(twin, centre_crop(result, 512) if name == "frames" else result)
    fitted = np.polyval(np.polyfit(result.ravel(), twin.ravel(), 1), result)
    return float(20 * np.log10(np.ptp(twin) / _rms(fitted - twin)))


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
        figures = (f"{figure:.2f}" for figure in (np.median(change), change.max()))
        rows.append([folder.split("/")[1], str(len(change)), *figures])
    note = "The RMS change, in grey levels of 255. A change of 1.43 is 45 dB."
    return ["set", "images", "median", "worst"], rows, note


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
        kind = "local" if isinstance(noise, Camera | Correlated) else noise.kind
        return found.kind == kind, abs(level - 1) < 0.05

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


TABLES = (real, clean, kinds, rician, white, poisson, speed)


def main() -> None:
    tables = {table.__name__: table for table in TABLES}
    parser = argument_parser(__doc__)
    parser.add_argument("tables", nargs="*", help=f"of {', '.join(tables)} (default: all)")
    parser.add_argument("--model", default="balanced")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument(
        "--every", type=int, default=1, metavar="N", help="thin out the larger sets"
    )
    options = parser.parse_args()
    if unknown := set(options.tables) - set(tables):
        parser.error(f"there is no table {', '.join(unknown)}")
    bench = Bench(options.data, options.model, options.workers, options.every)
    for name in options.tables or tables:
        replace_table(DOCS / "noise.md", name, *tables[name](bench))


if __name__ == "__main__":
    main()
