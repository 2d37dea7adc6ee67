"""What `gpdenoise fit` says of its model."""

from gpdenoise.fitting.classes import Outcome

NOISY = "The examples are noisy, so the fit is for their own noise."
PRIVACY = (
    "The model holds parts of the examples, which can be read back: share it as you would them."
)


def summary(outcome: Outcome) -> list[str]:
    count = len({piece.example for piece in outcome.held_back})
    judges = f"{count} held-back example{'s' * (count > 1)}"
    if not outcome.independent:
        judges = "held-back parts of the examples, so expect less on other images"
    lines = [NOISY] * outcome.from_noisy
    if not outcome.model.gain:
        lines += [f"No gain over the base model on {judges}.", "The model is the base, unchanged."]
    else:
        lines += [f"Gain over the base model: {outcome.model.gain:+.2f} dB, on {judges}."]
    return lines + [PRIVACY] * outcome.holds_examples
