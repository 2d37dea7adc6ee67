"""Products of a few rows by a matrix that is laid out in the order in which it is read."""

from gpdenoise.arrays import Floats
from gpdenoise.patches.jit import step
from gpdenoise.patches.products import no_sums, store_sums, with_products
from gpdenoise.patches.rows import aligned


def in_panels(matrices: Floats) -> Floats:
    """From (..., input, output) to (..., panel, input, 16 outputs)."""
    view = matrices.reshape(*matrices.shape[:-1], -1, 16).swapaxes(-3, -2)
    panels = aligned(view.shape, zeroed=False)
    panels[:] = view
    return panels


@step
def multiply_panels(
    rows: Floats, start: int, count: int, panels: Floats, first: int, out: Floats, place: int
) -> None:
    """Positions are flat. Rows go six at a time, so both arrays need room up to a multiple of 6."""
    inputs, outputs = rows.shape[-1], out.shape[-1]
    for panel in range(outputs // 16):
        for run in range((count + 5) // 6):
            row, column, six = 6 * run, 16 * panel, (0, 1, 2, 3, 4, 5)
            sums = with_products(
                no_sums(), rows, start + row * inputs, six, panels, first + column * inputs, 16
            )
            store_sums(out, place + row * outputs + column, six, sums)
