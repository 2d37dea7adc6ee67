"""Score fitted models, and write the tables of docs/fitting.md and pictures under runs/classes.

`table` fits the models that `slides`, `invention` and `lines` use, and `lines` also needs
`noisy`'s. `peers` fills in the columns of `table`.
"""

from ..locations import argument_parser
from . import invention, lines, noisy, poisson, scale, slides, table
from .common import Bench

PARTS = {
    "table": table.fitted,
    "peers": table.peers,
    "text": table.built_in_text,
    "noisy": noisy.run,
    "slides": slides.run,
    "poisson": poisson.run,
    "invention": invention.run,
    "lines": lines.run,
    "scale": scale.run,
}

parser = argument_parser(__doc__)
parser.add_argument("part", nargs="?", default="table", choices=PARTS)
parser.add_argument("--workers", type=int, help="threads for fitting (default: all cores)")
arguments = parser.parse_args()
PARTS[arguments.part](Bench(arguments.data, arguments.workers))
