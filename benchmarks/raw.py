"""Denoise simulated mosaics in several ways, and time a raw file against a JPEG.

The comparison with darktable needs `darktable-cli`, of version 4.2 or later.
"""

import struct
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

import gpdenoise
from benchmarks import sensor
from benchmarks.locations import DOCS, RUNS, argument_parser
from benchmarks.scoring import centre_crop, psnr, read_set
from benchmarks.tables import replace_table
from gpdenoise.api.denoising import Request
from gpdenoise.api.mosaics import pose_mosaic
from gpdenoise.cli import main as command
from gpdenoise.engine import sites
from gpdenoise.io.raw.developing import DEMOSAICKING

PAGE, PICTURE, SHOWN = DOCS / "guides" / "raw.md", RUNS / "raw.jpg", (1, 4, 9)
ELECTRONS = (60, 300, 1500)
SIDE, ACROSS, BORDER = 264, 4, 8
MODES, STRENGTH, STEP = {"non-local means": 0, "wavelets": 1}, 0.25, 2**0.5
HISTORY = """<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:darktable="http://darktable.sf.net/" darktable:xmp_version="5"
 darktable:raw_params="0" darktable:auto_presets_applied="0" darktable:history_end="1"
 darktable:iop_order_version="2"><darktable:history><rdf:Seq>
<rdf:li darktable:num="0" darktable:operation="denoiseprofile" darktable:enabled="{}"
 darktable:modversion="11" darktable:params="{}" darktable:multi_name=""
 darktable:multi_priority="0"/></rdf:Seq></darktable:history></rdf:Description></rdf:RDF></x:xmpmeta>
"""


def together(frame: np.ndarray, pattern: str) -> np.ndarray:
    split = sites.split(frame, pattern)
    problem, _ = pose_mosaic(split, pattern, Request("CYX"))
    return sites.join(problem.solve(split).mean, frame.shape)


def apart(frame: np.ndarray, pattern: str) -> np.ndarray:
    split = sites.split(frame, pattern)
    return sites.join(gpdenoise.denoise(split, noise="poisson", axes="CYX"), frame.shape)


def sheet(frames: list[np.ndarray]) -> np.ndarray:
    """All side by side, as LibRaw develops no small X-Trans, and darktable is slow to start."""
    return np.vstack([np.hstack(frames[at : at + ACROSS]) for at in range(0, len(frames), ACROSS)])


def cut(whole: np.ndarray) -> list[np.ndarray]:
    return [part for row in np.vsplit(whole, len(whole) // SIDE) for part in np.hsplit(row, ACROSS)]


def score(reference: np.ndarray, result: np.ndarray) -> float:
    inner = np.s_[BORDER:-BORDER, BORDER:-BORDER]
    pairs = zip(cut(reference), cut(result), strict=True)
    return float(np.mean([psnr(clean[inner], found[inner]) for clean, found in pairs]))


def in_darktable(frame: np.ndarray, electrons: float = 1, mode: int = 0, strength: float = 0):
    """With no tone curve. Its profiled denoise is given the true noise, if it has a strength."""
    a, b = 1 / electrons, (sensor.READ_NOISE / electrons) ** 2
    # What darktable infers from a profile for a new image: the patch, shadows, bias and scattering.
    radius = min(int(1 + a * 15_000 + a * a * 300_000), 8)
    shadows, bias = np.clip(0.1 - 0.1 * np.log(a), 0.7, 1.8), -max(5 + 0.5 * np.log(a), 0)
    settings = radius, 7, strength, shadows, bias, min(3000 * a, 1), 0.1, 1, *[a] * 3, *[b] * 3
    curves = *np.tile(np.linspace(0, 1, 7), 6), *[0.5] * 42
    packed = struct.pack("<14fi84f4i", *settings, mode, *curves, 1, 1, 1, 1)
    with tempfile.TemporaryDirectory() as name:
        source, history, result = (Path(name, f"a.{suffix}") for suffix in ("dng", "xmp", "tif"))
        camera = {271: (2, 0, "Simulated"), 272: (2, 0, "sensor")}
        levels = frame.round().clip(0, 2**16 - 1).astype(np.uint16)
        sensor.write_dng(source, levels, sensor.dng_tags() | camera)
        history.write_text(HISTORY.format(int(strength > 0), packed.hex()))
        options = (
            "plugins/darkroom/workflow=none",
            "plugins/darkroom/chromatic-adaptation=legacy",
            "plugins/imageio/format/tiff/bpp=16",
            "plugins/imageio/format/tiff/compress=0",
        )
        words = ["darktable-cli", source, history, result, "--core", "--disable-opencl"]
        words += ["--configdir", name, "--cachedir", name]
        words += [word for option in options for word in ("--conf", option)]
        subprocess.run(words, check=True, capture_output=True)
        return tifffile.imread(result) / 257


def best_of_darktable(noisy: np.ndarray, reference: np.ndarray, electrons: float) -> np.ndarray:
    """Of either mode, at the strength that scores more than those on both sides of it."""
    peaks = []
    for name, mode in MODES.items():
        result = cache(
            lambda n, mode=mode: in_darktable(noisy, electrons, mode, STRENGTH * STEP**n)
        )
        at, best = None, 0
        while at != best:
            at, best = (
                best,
                max((best, best - 1, best + 1), key=lambda n: score(reference, result(n))),
            )
        print(f"{electrons} electrons, {name}: strength {STRENGTH * STEP**best:.2f}")
        peaks.append(result(best))
    return max(peaks, key=partial(score, reference))


class Shots:
    """The pictures through one sensor, at each light level, and their results. All are sheets."""

    def __init__(self, pictures: list[np.ndarray], pattern: str) -> None:
        cleans = [sensor.mosaic(picture, pattern) for picture in pictures]
        self.pattern, self.original, self.clean = pattern, sheet(pictures), sheet(cleans)
        self.noisy = {
            electrons: sheet([sensor.exposed(each, electrons, n) for n, each in enumerate(cleans)])
            for electrons in ELECTRONS
        }
        self.ours = {n: each_of(noisy, together, pattern) for n, noisy in self.noisy.items()}


def each_of(whole: np.ndarray, denoiser: Callable[..., np.ndarray], *arguments: str) -> np.ndarray:
    return sheet([denoiser(part, *arguments) for part in cut(whole)])


def through_libraw(shots: Shots) -> dict[str, list[str]]:
    developed, rows = partial(sensor.developed, pattern=shots.pattern), {}
    references = developed(shots.clean), shots.original
    for electrons, noisy in shots.noisy.items():
        results = {
            "no denoising": developed(noisy),
            "developed, then denoised": each_of(developed(noisy), gpdenoise.denoise),
            "sites denoised apart": developed(each_of(noisy, apart, shots.pattern)),
            "**gpdenoise**": developed(shots.ours[electrons]),
        }
        for name, result in results.items():
            cell = "{:.2f} ({:.2f})".format(*(score(each, result) for each in references))
            rows.setdefault(name, []).append(cell)
        if shots.pattern == sensor.BAYER:
            own = score(shots.original, developed(shots.ours[electrons], **DEMOSAICKING))
            rows.setdefault("**gpdenoise**, developed as by `-o`", []).append(f"({own:.2f})")
    return rows


def through_darktable(shots: Shots) -> dict[str, list[str]]:
    """It also draws some crops side by side: noisy, its own, ours and noiseless."""
    reference, rows = in_darktable(shots.clean), {}
    for electrons, noisy in shots.noisy.items():
        results = {
            "no denoising": in_darktable(noisy),
            "its profiled denoise": best_of_darktable(noisy, reference, electrons),
            "**gpdenoise**": in_darktable(shots.ours[electrons]),
        }
        for name, result in results.items():
            rows.setdefault(name, []).append(f"{score(reference, result):.2f}")
        if electrons == ELECTRONS[1]:
            crops = [cut(whole)[n] for n in SHOWN for whole in (*results.values(), reference)]
            RUNS.mkdir(exist_ok=True)
            Image.fromarray(sheet(crops).round().astype(np.uint8)).save(PICTURE, quality=92)
    return rows


def speed(pictures: list[np.ndarray], megapixels: float) -> list[list[str]]:
    """The command on one scene, saved by the camera in both ways."""
    shape = [round((megapixels * 1e6 * ratio) ** 0.5) for ratio in (2 / 3, 3 / 2)]
    scene = sensor.mosaic(sheet(pictures))
    frame = sensor.exposed(np.tile(scene, [n // SIDE for n in shape])[: shape[0], : shape[1]], 1500)
    rows = []
    with tempfile.TemporaryDirectory() as name:
        for stem, part in (("warm", frame[:256, :256]), ("a", frame)):
            sensor.write_dng(Path(name, f"{stem}.dng"), part)
            picture = Image.fromarray(sensor.developed(part).round().astype(np.uint8))
            picture.save(Path(name, f"{stem}.jpg"), quality=95)
        for suffix in ("dng", "jpg"):
            command([f"{name}/warm.{suffix}"])
            start = time.process_time()
            command([f"{name}/a.{suffix}", "--workers", "1"])
            rows.append(
                [f"{megapixels:g} MP {suffix.upper()}", f"{time.process_time() - start:.1f}"]
            )
    return rows


COMPARISONS = {
    "bayer": (sensor.BAYER, through_libraw),
    "darktable": (sensor.BAYER, through_darktable),
    "xtrans": (sensor.XTRANS, through_libraw),
}


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("parts", nargs="+", choices=[*COMPARISONS, "speed"])
    parser.add_argument("--megapixels", type=float, default=24)
    arguments = parser.parse_args()
    sets = (
        read_set(arguments.data / "test/cbsd68")[::9],
        read_set(arguments.data / "test/mcmaster")[::5],
    )
    pictures = [centre_crop(picture, SIDE) for pictures in sets for picture in pictures]
    header = ["method", *(f"{n} electrons" for n in ELECTRONS)]
    shots = cache(partial(Shots, pictures))
    for part, (pattern, compare) in COMPARISONS.items():
        if part in arguments.parts:
            rows = compare(shots(pattern))
            replace_table(PAGE, part, header, ([name, *cells] for name, cells in rows.items()))
    if "speed" in arguments.parts:
        replace_table(PAGE, "speed", ["file", "CPU seconds"], speed(pictures, arguments.megapixels))


if __name__ == "__main__":
    main()
