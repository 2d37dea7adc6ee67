"""Outliers go; sentinels and blanks come back; whatever may be signal is left alone."""

from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from PIL import Image, ImageDraw
from scipy.ndimage import convolve, gaussian_filter, median_filter
from scipy.special import ndtr
from skimage import data

from gpdenoise import denoise, estimate_noise, posterior
from gpdenoise.engine.screening import peaks, screen, screen_series, surroundings

REAL = Path(__file__).parents[2] / "shared/data/real/no-reference"
SIDE = 192
Y, X = np.indices((SIDE, SIDE))
RADIUS = np.hypot(Y - 90, X - 100)
SCENE = 100 + 30 * np.sin(X / 17) * np.cos(Y / 23)
GREY = data.camera()[60:252, 160:352].astype(float)
COLOUR = data.astronaut()[30:222, 130:322].astype(float)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def screened(image, outliers="auto"):
    return screen(np.moveaxis(np.atleast_3d(image), -1, 0).astype(float, order="C"), outliers)


def untouched(image):
    tile = screened(image)
    return not (tile.replaced.any() or tile.held.any())


def fast(image, **options):
    return denoise(image, model="fast", workers=1, **options)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def stars(rng, count, fwhm, heights, *, integrated=True):
    """A field of Gaussian spots, and where they are."""
    field, std, along = np.zeros((SIDE, SIDE)), fwhm / 2.355, np.arange(SIDE)
    centres = rng.uniform(6, SIDE - 6, (count, 2))
    for centre, height in zip(centres, np.geomspace(*heights, count), strict=True):
        offsets = (along - centre[:, None]) / std
        profiles = np.exp(-(offsets**2) / 2)
        if integrated:
            profiles = ndtr(offsets + 0.5 / std) - ndtr(offsets - 0.5 / std)
        spot = np.outer(*profiles)
        field += height * spot / spot.max()
    return field, tuple(centres.round().astype(int).T)


def strewn(rng, density):
    return rng.random((SIDE, SIDE)) < density


@pytest.mark.parametrize("outliers", ["auto", "keep"])
@pytest.mark.parametrize("peak", [0.3, 100])
def test_a_count_that_ran_over_harms_nothing(peak, outliers, rng):
    counts = rng.poisson(SCENE / 100 * peak).astype(np.uint32)
    spoilt = counts.copy()
    spoilt[50, 60] = 2**32 - 1
    result, expected = fast(spoilt, outliers=outliers), fast(counts)
    assert result[50, 60] == 2**32 - 1 if outliers == "keep" else result[50, 60] < 2 * peak
    result[50, 60] = expected[50, 60]
    assert rms(result - expected) < 0.05 * peak**0.5


@pytest.mark.parametrize("value", [-3.4e38, -99999, -9999, 9.97e36])
@pytest.mark.parametrize("where", [np.s_[40], np.s_[:70], np.s_[80:83, 90:94], np.s_[5::31, 7::29]])
def test_sentinels_come_back_and_count_as_missing(value, where, rng):
    image = rng.normal(SCENE, 5).astype(np.float32)
    image[where] = value
    result = posterior(image, model="fast", workers=1)
    assert np.array_equal(result.mean[where], image[where])
    assert not result.std[where].any()
    assert np.mean(result.noise.sigma) == pytest.approx(5, rel=0.05)
    kept = image != np.float32(value)
    beside = surroundings.grown(~kept, 2) & kept
    assert rms((result.mean - SCENE)[beside]) < 2
    assert rms((result.mean - SCENE)[kept]) < 1.3


def test_masks_in_a_list_of_arrays_are_kept(rng):
    mask = RADIUS[80:112, 80:112] < 3
    planes = [np.ma.array(np.where(mask, 150, rng.normal(100, 9, mask.shape)), mask=mask)] * 2
    result = fast(planes, sigma=9)
    assert np.array_equal(result.mask, [mask, mask])
    assert (result.data[:, mask] == 150).all()


def test_several_sentinels_are_all_held(rng):
    image = rng.normal(SCENE, 5)
    image[3, 4], image[9, 9], image[30, 40], image[60, 60] = -3.4e38, -99999, 1e30, np.inf
    assert np.argwhere(screened(image).held[0]).tolist() == [[3, 4], [9, 9], [30, 40]]


@pytest.mark.parametrize(("level", "rounded"), [(0, False), (25, False), (30, True), (200, True)])
def test_a_ground_of_zeros_comes_back_and_leaves_no_halo(level, rounded, rng):
    disc = RADIUS < 70
    image = rng.normal(level, 10, disc.shape) * disc
    result = posterior(image.round().clip(0) if rounded else image, model="fast", workers=1)
    assert not result.mean[~disc].any()
    assert not result.std[~disc].any()
    rim = (result.mean - level)[disc & (RADIUS > 67)]
    assert abs(rim.mean()) < 0.8
    assert rms(rim) < 3


def test_a_ground_that_spans_tiles_comes_back_whatever_the_threads(rng):
    disc = np.hypot(*(np.indices((560, 540)) - 230)) < 190
    image = rng.normal(90, 0.6, disc.shape).round() * disc
    image[rng.random(disc.shape) * disc > 0.999] = 400
    result = fast(image)
    assert not result[~disc].any()
    assert np.abs(result[disc] - 90).mean() < 0.15
    assert np.array_equal(result, denoise(image, model="fast", workers=2))


def test_a_colour_photo_in_a_frame_keeps_its_frame(rng):
    image = np.pad(rng.normal(COLOUR, 10).round().clip(0, 255), [(20, 20), (0, 0), (0, 0)])
    assert screened(image).held[:, [*range(20), *range(-20, 0)]].all()


@pytest.mark.parametrize(("side", "ground"), [(512, 50.0), (2000, 50.0), (512, 0.0), (512, 90.0)])
def test_the_noise_of_an_image_that_is_nearly_all_constant_is_found(side, ground, rng):
    image, part = np.full((side, side), ground), side // 10
    image[77 : 77 + part, 300 : 300 + part] = rng.normal(50, 8, (part, part))
    assert np.mean(estimate_noise(image).sigma) == pytest.approx(8, rel=0.08)


@pytest.mark.parametrize("density", [0.005, 0.05, 0.3])
@pytest.mark.parametrize("sigma", [0, 10])
@pytest.mark.parametrize(("clean", "samples"), [(GREY, ()), (COLOUR, (1,)), (COLOUR, (3,))])
def test_salt_and_pepper_goes(clean, samples, sigma, density, rng):
    noisy = rng.normal(clean, sigma).round().clip(0, 255)
    draw = rng.random((SIDE, SIDE, *samples))
    spoilt = np.where(draw < density / 2, 0, np.where(draw > 1 - density / 2, 255, noisy))
    found = np.moveaxis(screened(spoilt).pixels, 0, -1).reshape(clean.shape)
    by_median = median_filter(spoilt, 3, axes=(0, 1))
    assert rms(found - noisy) < min(0.7 * rms(by_median - noisy), 0.3 * rms(spoilt - noisy))
    assert not screened(spoilt, "keep").replaced.any()


@pytest.mark.parametrize(("gain", "offset", "white"), [(1, 0, 255), (8, 3000, 65535)])
@pytest.mark.parametrize("rounded", [False, True])
def test_salt_and_pepper_need_not_be_where_the_picture_ends(gain, offset, white, rounded, rng):
    noisy = rng.normal(GREY, 15) * gain + offset
    noisy, hit = noisy.round() if rounded else noisy, strewn(rng, 0.05)
    tile = screened(np.where(hit, rng.choice([0, white], GREY.shape), noisy))
    assert tile.replaced[hit].mean() > 0.97
    assert tile.replaced[~hit].mean() < 0.003


@pytest.mark.parametrize("density", [0.02, 0.1])
@pytest.mark.parametrize("levels", [range(256), (0, 255)], ids=["any value", "under noise"])
def test_impulses_of_many_values_go(levels, density, rng):
    noise = rng.normal(0, 4, GREY.shape)
    spoilt = np.where(strewn(rng, density), rng.choice(levels, GREY.shape), GREY) + noise
    left, by_median = (x - GREY for x in (screened(spoilt).pixels[0], median_filter(spoilt, 3)))
    assert rms(left) < min(0.6 * rms(spoilt - GREY), rms(by_median))


def test_crowded_stars_are_no_impulses_even_among_cold_pixels(rng):
    field, centres = stars(rng, 400, 1.0, (150, 400))
    image = np.where(
        strewn(rng, 0.01), rng.uniform(0, 100, field.shape), rng.normal(300 + field, 4)
    )
    assert not screened(image).replaced[centres][image[centres] > 300].any()


def test_pepper_goes_from_a_page_whose_strokes_stay(rng):
    page = Image.new("L", (SIDE, SIDE), 255)
    ImageDraw.Draw(page).multiline_text(
        (4, 4), "Pack my box with five dozen jugs\n" * 9, 0, font_size=16
    )
    spoilt = np.where(strewn(rng, 0.03), 0, page).astype(float)
    assert rms(screened(spoilt).pixels[0] - page) < 0.6 * rms(spoilt - page)
    assert untouched(255.0 * np.asarray(Image.fromarray(np.uint8(255 - X // 8)).convert("1")))


@pytest.mark.parametrize("sigma", [0.1, 0.3, 0.5])
@pytest.mark.parametrize("top", [1.9, 2.4, 4])
def test_faint_noise_in_a_few_levels_is_left_alone(top, sigma, rng):
    assert untouched(rng.normal(1.5 + (top - 1.5) * np.sin(X / 60), sigma).round())


def test_noise_is_measured_and_removed_beneath_salt_and_pepper(rng):
    noisy = rng.normal(GREY, 10).round().clip(0, 255)
    spoilt = np.where(strewn(rng, 0.05), rng.choice([0, 255], GREY.shape), noisy)
    assert rms(fast(spoilt) - GREY) < 1.2 * rms(fast(noisy) - GREY)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("density", "heights"), [(5e-5, (60, 900)), (0.001, (10, 30)), (0.01, (8, 200))]
)
def test_hot_and_cold_pixels_go(density, heights, sign, rng):
    bad = strewn(rng, density)
    bad[0, 9] = True
    image = rng.normal(SCENE, 3) + bad * sign * 3 * rng.uniform(*heights, bad.shape)
    replaced = screened(image).replaced
    assert replaced[bad].mean() > 0.95
    assert replaced[~bad].sum() <= 0.1 * bad.sum()


def test_faint_hot_pixels_go_from_a_film_whose_stars_and_flashes_stay(rng):
    field, centres = stars(rng, 20, 1.5, (20, 200))
    hot = strewn(rng, 0.001) & (gaussian_filter(field, 2) < 0.01)
    film = rng.normal(SCENE + field + 60 * hot, 10, (24, SIDE, SIDE))
    film[5] += stars(rng, 10, 1.5, (200, 400))[0]
    replaced = np.mean([tile.replaced for tile in screen_series(film[:, None], "auto")], 0)
    assert untouched(film[0])
    assert replaced[hot].mean() > 0.9
    assert not replaced[centres].any()
    assert not replaced[~surroundings.grown(hot)].any()
    part, wanted = np.s_[..., :64, :64], (SCENE + field)[:64, :64]
    assert np.median(abs(fast(film[part], sigma=10, axes="TYX") - wanted)[:, hot[part]]) < 3


@pytest.mark.parametrize("fwhm", [1, 1.3, 2, 4])
def test_hot_pixels_go_from_among_stars_that_stay(fwhm, rng):
    field, centres = stars(rng, 30, fwhm, (30, 5000))
    hot = strewn(rng, 0.001) & (gaussian_filter(field, 2) < 1)
    replaced = screened(rng.poisson(field + 36) + hot * rng.uniform(400, 4000, hot.shape)).replaced
    assert replaced[hot].mean() > 0.95
    assert not replaced[centres].any()


@pytest.mark.parametrize(("fwhm", "integrated"), [(0.8, True), (1, False), (1, True), (1.5, True)])
@pytest.mark.parametrize(("count", "heights"), [(1, (150, 150)), (60, (25, 90)), (20, (50, 1e5))])
def test_undersampled_stars_are_never_outliers(count, heights, fwhm, integrated, rng):
    for sky in (2, 25, 25, 100):
        field, _ = stars(rng, count, fwhm, heights, integrated=integrated)
        assert untouched(rng.poisson(field + sky))


def test_cosmic_rays_go_whole(rng):
    tracks = np.zeros((SIDE, SIDE))
    for start, angle in zip(rng.uniform(30, 160, (5, 2)), rng.uniform(0, 6, 5), strict=True):
        path = start + np.outer(np.arange(0, 20, 0.25), (np.sin(angle), np.cos(angle)))
        np.add.at(tracks, tuple(path.astype(int).T), rng.gamma(2, 100, len(path)))
    noisy = rng.normal(SCENE, 5)
    assert np.abs(screened(noisy + gaussian_filter(tracks, 0.35)).pixels[0] - SCENE).max() < 30


def test_remove_takes_undersampled_stars_too_but_not_resolved_ones(rng):
    for fwhm, share in ((1, 1), (4, 0)):
        field, centres = stars(rng, 10, fwhm, (100, 1000))
        assert screened(rng.normal(field, 5), "remove").replaced[centres].mean() == share


@pytest.mark.parametrize("read_noise", [0, 0.02, 0.2])
@pytest.mark.parametrize("shape", [1, 6, None])  # of the pulse heights' distribution
@pytest.mark.parametrize(
    ("ground", "disc"), [(0.006, 0.006), (0.03, 0.03), (0.002, 0.1), (0.01, 3)]
)
def test_photons_are_not_outliers_and_their_gaps_are_not_blanks(
    ground, disc, shape, read_noise, rng
):
    counts = rng.poisson(np.where(RADIUS < 50, disc, ground))
    pulses = rng.gamma(counts * shape, 1 / shape) if shape else counts
    assert untouched(rng.normal(pulses, read_noise))


@pytest.mark.parametrize("sigma", [0, 1, 5, 25, 50])
@pytest.mark.parametrize("clean", [GREY, COLOUR, data.grass()[:SIDE, :SIDE], 3 * (X - 60.0)])
def test_photos_and_clipped_noise_are_left_alone(clean, sigma, rng):
    assert untouched(rng.normal(clean, sigma).round().clip(0, 255))


@pytest.mark.parametrize("sigma", [0, 2, 10])
@pytest.mark.parametrize(("paper", "ink"), [(255, 0), (20, 230)])
def test_text_and_dots_in_a_drawing_stay(paper, ink, sigma, rng):
    page = Image.new("L", (SIDE, SIDE), paper)
    pen = ImageDraw.Draw(page)
    pen.text((10, 10), "Fig. 1: i, j; x.", ink)
    pen.line([(10, 180), (90, 120), (180, 150)], ink)
    pen.point([tuple(point) for point in rng.integers(40, 110, (25, 2))], ink)
    assert untouched(rng.normal(np.asarray(page), sigma).round().clip(0, 255))


@pytest.mark.parametrize("freedom", [2, 3, 5])
def test_heavy_tailed_noise_loses_both_tails_or_neither(freedom, rng):
    noise = 3 * rng.standard_t(freedom, SCENE.shape)
    left = screened(SCENE + noise).pixels[0] - SCENE
    assert rms(left) <= rms(noise) + 1e-9
    assert abs(left.mean() - np.mean(noise.clip(-15, 15))) < 0.06


@pytest.mark.skipif(not REAL.exists(), reason="needs the real frames")
@pytest.mark.parametrize(
    ("name", "most_left"), [("hot-pixels", 0.3), ("cold-pixels", 0.1), ("cosmic-rays", 0.02)]
)
def test_real_frames_lose_their_specks(name, most_left):
    image = fits.getdata(REAL / f"{name}.fits").astype(float)
    before, after = (x - median_filter(x, 3 if "hot" in name else 5) for x in (image, fast(image)))
    limit = (6 if "cold" in name else 20) * 1.48 * np.median(np.abs(before))
    assert np.sum(np.abs(after) > limit) <= most_left * np.sum(np.abs(before) > limit)


def test_any_tile_is_screened_in_any_units_without_being_changed(rng):
    for _ in range(30):
        shape = rng.choice([1, 3]), *rng.integers(1, 60, 2)
        tile = rng.standard_cauchy(shape)
        tile[:, : rng.integers(10)] = rng.choice([0, np.nan, np.inf])
        tile[rng.random(shape) < rng.choice([0, 0.5])] = np.nan
        tile.flags.writeable = False
        for outliers in ("auto", "remove"):
            found, scaled = (screen(tile * unit, outliers) for unit in (1, 2.0**-60))
            kept = ~found.held & ~found.replaced
            assert np.array_equal(found.pixels[kept], tile[kept], equal_nan=True)
            assert np.isfinite(found.pixels[np.isfinite(tile) & ~found.held]).all()
            assert np.array_equal(found.replaced, scaled.replaced)


def test_kernels_match_their_definitions(rng):
    plane = rng.normal(size=(30, 53))
    relief = np.empty_like(plane)
    peaks._relief(plane, relief)
    assert np.allclose(
        relief, plane - (convolve(plane, np.ones((3, 3)), mode="mirror") - plane) / 8
    )

    places, offsets = (np.array([0, 12, 29]), np.array([5, 52, 20])), surroundings.ring(1, 3)
    y, x = (along[:, None] + 3 + offset for along, offset in zip(places, offsets.T, strict=True))
    expected = np.pad(plane, 3, constant_values=np.nan)[y, x]
    assert np.array_equal(surroundings.around(plane, places, offsets), expected, equal_nan=True)

    plane[places] += 20, -20, 20
    found = peaks.find_peaks(plane, 6, None)
    assert np.array_equal(found.only(found.height > 10).places, places)
