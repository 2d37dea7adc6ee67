"""`python -m gpdenoise`."""

import sys

from gpdenoise.cli import main

sys.exit(main())
