"""Denoise simulated mosaics in several ways, and time a raw file against a JPEG.

The comparison with darktable needs `darktable-cli`, of version 4.2 or later.
"""

import struct
import subprocess
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

import gpdenoise
from benchmarks import sensor
from benchmarks.locations import DOCS, argument_parser
from benchmarks.scoring import centre_crop, psnr, read_set
from benchmarks.tables import replace_table
from gpdenoise.api.denoising import Request
from gpdenoise.api.mosaics import pose_mosaic
from gpdenoise.cli import main as command
from gpdenoise.engine import sites

PAGE = DOCS / "guides" / "raw.md"
ELECTRONS = (60, 300, 1500)
SIDE, ACROSS, BORDER = 264, 4, 8
MODES, STRENGTHS = {"non-local means": 0, "wavelets": 1}, (0.35, 0.5, 0.7, 1, 1.4, 2)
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


def best_of_darktable(noisy: np.ndarray, reference: np.ndarray, electrons: float) -> float:
    scores = {
        (name, strength): score(reference, in_darktable(noisy, electrons, mode, strength))
        for (name, mode), strength in product(MODES.items(), STRENGTHS)
    }
    print(electrons, {setting: round(found, 2) for setting, found in scores.items()})
    return max(scores.values())


def quality(pictures: list[np.ndarray], pattern: str, with_darktable: bool) -> dict[str, list[str]]:
    cleans, rows = [sensor.mosaic(picture, pattern) for picture in pictures], {}
    references = sensor.developed(sheet(cleans), pattern), sheet(pictures)
    its_reference = in_darktable(sheet(cleans)) if with_darktable else None
    for electrons in ELECTRONS:
        noisy = [sensor.exposed(clean, electrons, seed) for seed, clean in enumerate(cleans)]
        ours = sheet([together(frame, pattern) for frame in noisy])
        plain = sensor.developed(sheet(noisy), pattern)
        results = {
            "no denoising": plain,
            "developed, then denoised": sheet(list(map(gpdenoise.denoise, cut(plain)))),
            "sites denoised apart": sensor.developed(
                sheet([apart(frame, pattern) for frame in noisy]), pattern
            ),
            "**gpdenoise**": sensor.developed(ours, pattern),
        }
        for name, result in results.items():
            cell = "{:.2f} ({:.2f})".format(*(score(each, result) for each in references))
            rows.setdefault(f"LibRaw | {name}", []).append(cell)
        if its_reference is not None:
            found = {
                "no denoising": score(its_reference, in_darktable(sheet(noisy))),
                "its profiled denoise": best_of_darktable(sheet(noisy), its_reference, electrons),
                "**gpdenoise**": score(its_reference, in_darktable(ours)),
            }
            for name, value in found.items():
                rows.setdefault(f"darktable | {name}", []).append(f"{value:.2f}")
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


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("parts", nargs="+", choices=["bayer", "xtrans", "speed"])
    parser.add_argument("--megapixels", type=float, default=24)
    arguments = parser.parse_args()
    sets = (
        read_set(arguments.data / "test/cbsd68")[::9],
        read_set(arguments.data / "test/mcmaster")[::5],
    )
    pictures = [centre_crop(picture, SIDE) for pictures in sets for picture in pictures]
    header = ["converter", "method", *(f"{n} electrons" for n in ELECTRONS)]
    for part, pattern in (("bayer", sensor.BAYER), ("xtrans", sensor.XTRANS)):
        if part in arguments.parts:
            rows = quality(pictures, pattern, with_darktable=part == "bayer")
            replace_table(PAGE, part, header, ([name, *cells] for name, cells in rows.items()))
    if "speed" in arguments.parts:
        replace_table(PAGE, "speed", ["file", "CPU seconds"], speed(pictures, arguments.megapixels))


if __name__ == "__main__":
    main()
