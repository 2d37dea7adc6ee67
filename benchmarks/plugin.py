"""What a GP over FFDNet gains: fitted on data/train, with FFDNet as a plug-in."""

from functools import partial

import numpy as np

import gpdenoise

from .locations import DOCS, argument_parser
from .methods import Worker
from .scoring import Denoiser, centre_crop, read_set, score
from .tables import replace_table

SIGMA = 25
# Every so many images of each set, and the side of the middle part that is scored.
SAMPLES = {"urban13": (1, 384), "set12": (1, 256), "bsd68": (6, 256), "cbsd68": (9, 256)}


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--base", default="balanced")
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    folders = sorted((arguments.data / "train").iterdir())
    photos = [p.astype(np.float32) for folder in folders for p in read_set(folder, colour=True)]
    # A quarter in colour, since FFDNet has a network for each.
    examples = [photo if i % 4 == 0 else photo.mean(axis=2) for i, photo in enumerate(photos)]
    with Worker("ffdnet") as ffdnet:
        gpdenoise.estimators.register("ffdnet", ffdnet)
        options = {"base": arguments.base, "workers": arguments.workers}
        model = gpdenoise.fit(examples, sigma=SIGMA, estimators=["ffdnet"], **options)
        over_it: Denoiser = partial(gpdenoise.denoise, model=model, workers=arguments.workers)
        rows = []
        for name, (every, side) in SAMPLES.items():
            images = [
                centre_crop(x, side) for x in read_set(arguments.data / "test" / name)[::every]
            ]
            alone, joined = (score(denoiser, images, SIGMA) for denoiser in (ffdnet, over_it))
            sample = f"{len(images)} images, middle {side} × {side}"
            rows.append([name, sample, f"{alone:.2f}", f"{joined:.2f}", f"{joined - alone:+.2f}"])
    note = f"Mean PSNR in dB at σ = {SIGMA}, with `base={arguments.base!r}`. CBSD68 is in colour."
    header = ["set", "sample", "FFDNet", "GP over FFDNet", "gain"]
    replace_table(DOCS / "fitting.md", "plugin", header, rows, note)


if __name__ == "__main__":
    main()
