"""Turn the evidence into checks, each with the step that helps if it fails."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from gpdenoise.api.denoising import Request
from gpdenoise.report.evidence import Evidence

_UNCHANGED = 0.85  # of the fine detail in flat parts is left
_VISIBLE = 0.03  # of the contrast
_EVEN, _VERY_EVEN = 0.55, 0.65
_STRONGER, _WEAKER = 1.5, 0.6


class Check(NamedTuple):
    name: str
    value: str
    expected: str
    fault: str
    """What is wrong and what to try, or empty."""


def is_unchanged(found: Evidence) -> bool:
    return bool(found.left > _UNCHANGED and found.removed < 0.1)


def checks_of(
    found: Evidence, assumed: float | None, request: Request, lasting: float = 0
) -> list[Check]:
    """`assumed` is the noise that was to be removed, over that measured in the input.

    `lasting` is the share of a stack's fine detail that repeats, and so is no noise.
    """
    stronger, weaker = _advice(request, more=True), _advice(request, more=False)
    chance = 3 / math.sqrt(found.pixels)

    def check(name: str, value: float, most: float, matters: bool, fault: str) -> Check:
        """Where it `matters` not, something harmless explains a value that is over the limit."""
        expected = f"up to {most:.0%}" if matters or value <= most else "any, in this image"
        failed = matters and value > most + chance
        return Check(name, f"{value:.0%}".replace("-", "−"), expected, fault * bool(failed))

    specks = found.specks * found.pixels
    most_specks = max(round(1e-4 * found.pixels), 3)
    checks = [
        check(
            "Noise left in the flattest parts",
            found.left,
            math.hypot(lasting, 0.4 * math.sqrt(max(1 - lasting**2, 0))),
            found.evenness > _EVEN and found.floor > _VISIBLE and not is_unchanged(found),
            f"Much of the noise is left, unless it is fine texture. {stronger}",
        ),
        check(
            "Likeness of the result to what was removed",
            found.likeness,
            0.55,
            found.left_coarse > (0.03 if found.likeness > 0.65 else 0.2) and found.at_detail < 1.15,
            f"Some noise was kept as blotches or fibres that may not be real. {stronger}",
        ),
        Check(
            "Lone specks in the result",
            f"{specks:.0f}",
            f"up to {most_specks}",
            f"Peaks of the noise are left as specks. {stronger}" * bool(specks > most_specks),
        ),
        check(
            "Removed from detailed parts, against the noise",
            found.at_detail,
            # Compression leaves more noise near detail than in flat parts.
            1.25 if found.evenness > _VERY_EVEN else 1.6,
            True,
            f"Detail went with the noise. {weaker}",
        ),
        check(
            "Coarseness of what was removed",
            found.grain,
            0.22,
            found.removed > 0.35 and _is_measured(request),
            "What was removed is coarse and makes up much of the picture, so it may be real "
            f"texture. If it is: {weaker[0].lower()}{weaker[1:]}",
        ),
    ]
    if assumed is not None and not (_is_measured(request) and request.strength <= 1):
        fault = f"The settings overstate the noise. {weaker}"
        # A strength that the page itself advises must not be doubted for that alone.
        most = 1.4 * (_STRONGER if _is_measured(request) else 1)
        checks.append(check("Noise assumed, against that in the input", assumed, most, True, fault))
    return checks


def repeat_check(correlation: float, pixels: int, request: Request) -> Check:
    """Of what was removed from planes two apart, whose noise is independent."""
    most = 0.1
    advice = "Try --across auto." if request.across is None else _advice(request, more=False)
    fault = (
        "What was removed repeats from plane to plane, so it is detail or a fixed pattern of the "
        f"sensor. If it is detail: {advice[0].lower()}{advice[1:]}"
    )
    return Check(
        "Likeness of what was removed from planes two apart",
        f"{correlation:.0%}".replace("-", "−"),
        f"up to {most:.0%}",
        fault * (correlation > most + 3 / math.sqrt(pixels)),
    )


def verdict_of(checks: Iterable[Check], planes: list[Evidence]) -> str:
    if any(check.fault for check in checks):
        return "doubt"
    if not planes:
        return "unchecked"
    return "unchanged" if all(map(is_unchanged, planes)) else "good"


def unchanged_advice(request: Request) -> str:
    advice = _advice(request, more=True)
    return f"Almost nothing was removed. If the image looks noisy: {advice[0].lower()}{advice[1:]}"


def _is_measured(request: Request) -> bool:
    return request.sigma is None and isinstance(request.noise, str)


def _advice(request: Request, *, more: bool) -> str:
    """Undo whichever setting may be to blame, before adding any."""
    if request.keep_grain and more:
        return "Leave out --keep-grain."
    factors = {"--colour-strength": request.colour_strength, "--strength": request.strength}
    for option, factor in factors.items():
        if factor is not None and factor != 1 and (factor < 1) == more:
            return f"Leave out {option}."
    if request.sigma is not None or not isinstance(request.noise, str) or request.noise != "auto":
        option = "--noise" if request.sigma is None else "--sigma"
        return f"Leave out {option}, so that the noise is measured."
    return f"Try --strength {request.strength * (_STRONGER if more else _WEAKER):.2g}."
