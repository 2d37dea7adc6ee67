"""`fit`, from Python and from the command."""

import zipfile

import numpy as np
import pytest
from glyphs import gain, noisy, page
from numpy.testing import assert_array_equal
from PIL import Image
from scipy.ndimage import gaussian_filter
from skimage import data

import gpdenoise
from benchmarks.classes.lines import count as count_lines
from gpdenoise.api.examples import as_pieces
from gpdenoise.api.fitting import fit_and_judge
from gpdenoise.cli.fit import fit as command
from gpdenoise.fitting.pieces import Piece
from gpdenoise.fitting.relatives import hold_back, relatives
from gpdenoise.models import model as models
from gpdenoise.steps.snis.sampling import Snis

PAGES, CLEAN = [page(seed) for seed in range(6)], page(99, (8, 8))


def judged(examples, noisy=None, sigma=40, noise=None, workers=1):
    return fit_and_judge(examples, noisy, sigma, noise, "fast", (), None, 0, workers, False)


def gain_on(clean, model, image=None, sigma=40):
    image = noisy(clean, sigma) if image is None else image
    return gain(clean, *(gpdenoise.denoise(image, sigma, model=m) for m in ("fast", model)))


def texture(seed, side=96):
    return 128 + 300 * gaussian_filter(np.random.default_rng(seed).normal(size=(side, side)), 2)


@pytest.fixture(scope="module")
def outcome():
    return judged(PAGES)


def test_the_gain_on_a_new_page_is_large_and_near_the_one_reported(outcome):
    found = gain_on(CLEAN, outcome.model)
    assert found > 6
    assert found == pytest.approx(outcome.model.gain, rel=0.3)
    assert outcome.holds_examples
    assert outcome.independent


@pytest.mark.parametrize(("scale", "offset"), [(1 / 255, 0), (180, -3000)])
def test_other_units_and_brightness_keep_the_gain(outcome, scale, offset):
    assert gain_on(CLEAN * scale + offset, outcome.model, sigma=40 * scale) > 5


def test_a_photo_falls_back_on_the_base_with_wider_error_bars(outcome):
    photo = data.camera()[60:188, 180:308].astype(float)
    assert gain_on(photo, outcome.model) > -0.3
    foreign, own = (gpdenoise.posterior(noisy(x), 40, model=outcome.model) for x in (photo, CLEAN))
    assert np.median(foreign.std) > 1.5 * np.median(own.std)
    assert np.mean(abs(foreign.mean - photo) < 1.96 * foreign.std) > 0.85
    assert np.mean(abs(own.mean - CLEAN) < 1.96 * own.std) > 0.9


def test_error_bars_allow_for_faint_detail_where_the_examples_are_blank(outcome):
    paper = np.pad(CLEAN[:44], ((0, 44), (0, 0)), constant_values=230)
    paper[50:] = noisy(paper[50:], 2, seed=1)
    result = gpdenoise.posterior(noisy(paper), 40, model=outcome.model)
    assert np.mean((abs(result.mean - paper) < 1.96 * result.std)[50:]) > 0.93
    assert result.std.min() > 2


def test_a_spot_that_no_example_has_survives(outcome):
    paper = np.pad(CLEAN[:44], ((0, 44), (0, 0)), constant_values=230)
    y, x = np.indices(paper.shape)
    spot = np.hypot(y - 66, x - 44) < 5
    base, fitted = (
        230 - gpdenoise.denoise(noisy(paper - 70 * spot), 40, model=model)[spot].mean()
        for model in ("fast", outcome.model)
    )
    assert fitted > 0.9 * base > 35


@pytest.mark.parametrize("depth", [40, 80])
def test_a_pencil_stroke_survives_as_well_as_under_the_base(outcome, depth):
    y, x = np.indices(CLEAN.shape)
    stroke = -depth * (abs(y - 20 - 0.4 * x) < 1.1) * CLEAN / 230

    def kept(model):
        plain, marked = (gpdenoise.denoise(noisy(CLEAN + s), 40, model=model) for s in (0, stroke))
        return np.vdot(marked - plain, stroke) / np.vdot(stroke, stroke)

    assert kept(outcome.model) > max(kept("fast"), 0.6)


def test_a_saved_model_stands_alone(outcome, tmp_path, monkeypatch):
    outcome.model.save(tmp_path / "mine.gpd")
    monkeypatch.setattr(models, "BUILT_IN", tmp_path / "absent")
    results = (
        gpdenoise.denoise(noisy(CLEAN), 40, model=m) for m in (outcome.model, tmp_path / "mine.gpd")
    )
    assert_array_equal(*results)
    assert gpdenoise.load_model(tmp_path / "mine.gpd").gain == outcome.model.gain
    alone = gpdenoise.estimators.snis(noisy(CLEAN), 40, model=tmp_path / "mine.gpd")
    assert gain(CLEAN, noisy(CLEAN), alone) > 10


def test_one_example_is_enough_and_workers_do_not_matter():
    one, two = (judged([page(0, (9, 9))], workers=workers) for workers in (1, 2))
    assert not one.independent
    assert gain_on(CLEAN, one.model) > 4
    assert_array_equal(*(gpdenoise.denoise(noisy(CLEAN), 40, model=x.model) for x in (one, two)))


def test_mixed_examples_without_sigma_serve_many_levels_and_colour(capsys):
    examples = [
        page(0).astype(np.uint8),
        (page(1, (5, 8)) * 257).astype(np.uint16),
        np.dstack([page(2, (7, 4)) / 255] * 3),
        np.stack(PAGES[3:]).astype(np.uint8),
    ]
    model = gpdenoise.fit(examples, base="fast", workers=1)
    assert not any(capsys.readouterr())
    assert model.gain > 2
    assert gain_on(CLEAN, model, sigma=12) > 2
    assert gain_on(CLEAN, model, sigma=60) > 2
    assert gain_on(np.dstack([CLEAN] * 3), model) > 2


def test_nothing_is_kept_when_nothing_helps():
    # Examples that have nothing in common, at a noise level where the base is close to exact.
    examples = [np.random.default_rng(seed).uniform(0, 255, (24, 24)) for seed in range(4)]
    found = judged(examples, sigma=0.5)
    assert found.model.gain is None
    assert found.model is gpdenoise.load_model("fast")


def test_noisy_pairs_leave_out_snis_and_discount_their_own_noise():
    def shot(clean, seed):
        """Noise along rows, which white noise does not describe."""
        grain = np.random.default_rng(seed).normal(0, 14, (len(clean), clean.shape[1] + 1))
        return clean + grain[:, 1:] + grain[:, :-1]

    scenes = [texture(seed, 128) for seed in range(14)]
    first, second = ([shot(x, 2 * i + k + 100) for i, x in enumerate(scenes)] for k in (0, 1))
    found, clean = judged(first, second, sigma=20), texture(50, 160)
    assert not any(isinstance(step, Snis) for step in found.model.steps)
    true_gain = gain_on(clean, found.model, shot(clean, 0), 20)
    assert true_gain > 1
    assert found.model.gain == pytest.approx(true_gain, abs=0.6)
    result = gpdenoise.posterior(shot(clean, 0), 20, model=found.model)
    assert np.std((result.mean - clean) / result.std) == pytest.approx(1, abs=0.25)


def test_pairs_with_unnamed_noise_learn_a_weighing_and_draw_no_lines():
    def shot(clean, seed):
        grain = gaussian_filter(np.random.default_rng(seed).normal(size=clean.shape), 0.7)
        return clean + 30 * grain / grain.std()

    pages = [np.pad(page(seed, (9, 9)), 14, constant_values=230) for seed in range(8)]
    found = judged(pages[1:], [shot(x, i) for i, x in enumerate(pages[1:])], sigma=None)
    assert found.holds_examples
    assert found.parts["weighing"] > 0.3
    assert gain_on(pages[0], found.model, shot(pages[0], 99), None) > 3
    blank = gpdenoise.denoise(shot(np.full((192, 192), 230.0), 98), model=found.model)
    assert count_lines((blank - 230) / 30) == 0


def test_shifted_and_relit_copies_are_related_and_never_split():
    scenes = [texture(seed, 110) for seed in range(7)]
    images = [x[:96, :96] for x in scenes] + [noisy(0.8 * x[9:105, 5:101], 2) for x in scenes]
    pieces, same = [Piece(x[None], i) for i, x in enumerate(images)], np.tile(np.eye(7), (2, 2))
    assert_array_equal(relatives(pieces, np.arange(14)).certain, same)
    related = relatives(pieces, None).possible
    assert related[same == 1].all()
    fitted, held = hold_back(related, np.random.default_rng(0))
    assert len(fitted) > len(held) > 0
    assert not related[np.ix_(fitted, held)].any()


def test_groups_relate_examples_that_do_not_look_alike():
    pieces = [Piece(texture(seed)[None], seed) for seed in range(4)]
    related = relatives(pieces, np.array([0, 0, 1, 1])).certain
    assert_array_equal(related, np.kron(np.eye(2), np.ones((2, 2))))


def test_near_duplicates_do_not_inflate_the_gain():
    scenes = [texture(seed, 70) for seed in range(5)]
    found = judged([x[shift : 64 + shift, :64] for shift in (0, 5) for x in scenes])
    assert found.model.gain == pytest.approx(gain_on(texture(50, 160), found.model), abs=0.5)


def test_an_example_given_twice_changes_nothing():
    pages = [page(seed, (30, 30)) for seed in range(3)]
    once, twice = (as_pieces(x, np.random.default_rng(0)) for x in (pages, pages + pages))
    for one, other in zip(once, twice, strict=True):
        assert one.example == other.example
        assert_array_equal(one.pixels, other.pixels)


@pytest.mark.parametrize("sigma", [10, 200])
@pytest.mark.parametrize(("white", "twin_white"), [(1, 1), (1, 255), (255, 1), (65535, 65535)])
def test_a_twin_follows_its_example_into_the_first_ones_units(white, twin_white, sigma):
    later = (PAGES[1] * white / 255).astype({1: float, 255: np.uint8, 65535: np.uint16}[white])
    twins = [noisy(PAGES[0], sigma), noisy(PAGES[1], sigma) * twin_white / 255]
    examples, noise = [PAGES[0].astype(np.uint8), later], gpdenoise.noise.Gaussian(sigma)
    for piece in as_pieces(examples, np.random.default_rng(0), twins, noise):
        assert piece.pixels.max() == pytest.approx(230)
        assert np.std(piece.twin - piece.pixels) == pytest.approx(sigma, rel=0.15)


def test_many_large_examples_give_a_bounded_set_of_pieces():
    tall = np.random.default_rng(0).integers(256, size=(2000, 1000), dtype=np.uint8)
    pieces = as_pieces([tall[top : top + 1000] for top in range(1000)], np.random.default_rng(0))
    assert 4e6 < sum(piece.area for piece in pieces) < 10e6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"examples": []}, "examples is empty"),
        ({"examples": CLEAN}, r"give a list, as \[image\]"),
        ({"examples": "folder"}, "examples is a str"),
        ({"examples": [CLEAN, CLEAN[:8]]}, r"examples\[1\] has shape \(8, 88\)"),
        ({"examples": [CLEAN * np.nan]}, r"examples\[0\] has missing pixels"),
        ({"examples": [CLEAN * 0]}, "one flat level"),
        ({"noisy": PAGES[:2]}, "noisy has 2 images for 6 examples"),
        ({"noisy": [CLEAN] * 6}, r"noisy\[0\] has shape"),
        ({"groups": [1, 2]}, "one label for each of the 6"),
        ({"sigma": 0}, "adds no noise"),
        ({"sigma": [1, 2, 3]}, "does not suit every example"),
        ({"sigma": 5, "noise": "poisson"}, "both given"),
        ({"noise": "speckle"}, "noise is 'speckle'"),
        ({"estimators": "ffdnet"}, "give a list of registered names"),
        ({"seed": -1}, "seed is -1"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        gpdenoise.fit(**{"examples": PAGES, "base": "fast", **options})


def run_command(*args):
    return command.main([*map(str, args), "--base", "fast"], standalone_mode=False)


def test_the_command_saves_a_model_without_names_and_says_what_it_holds(tmp_path, capsys):
    for index, image in enumerate(PAGES[:4]):
        folder = tmp_path / "patients" / f"smith{index // 2}"
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image.astype(np.uint8)).save(folder / f"scan{index}.png")
    arguments = tmp_path / "patients", "-o", tmp_path / "mine.gpd", "--sigma", 40
    assert run_command(*arguments) == 0
    printed = capsys.readouterr().err
    assert "Gain over the base model: +" in printed
    assert "holds parts of the examples" in printed
    with zipfile.ZipFile(tmp_path / "mine.gpd") as archive:
        content = b"".join(archive.read(name) for name in archive.namelist())
    assert not any(name in content for name in (b"patients", b"smith", b"scan0"))
    assert gain_on(CLEAN, tmp_path / "mine.gpd") > 4
    assert run_command(*arguments) == 1
    assert "exists; add --overwrite" in capsys.readouterr().err


def test_the_command_names_the_file_at_fault(tmp_path, capsys):
    (tmp_path / "twins").mkdir()
    Image.new("L", (8, 8)).save(tmp_path / "tiny.png")
    assert run_command(tmp_path, "-o", tmp_path / "m.gpd") == 1
    assert "tiny.png has shape" in capsys.readouterr().err
    assert run_command(tmp_path, "-o", tmp_path / "m.gpd", "--noisy", tmp_path / "twins") == 1
    assert "tiny.png is missing" in capsys.readouterr().err
    assert not (tmp_path / "m.gpd").exists()
