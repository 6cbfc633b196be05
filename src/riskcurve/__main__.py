"""``python -m riskcurve`` runs the command line."""

import sys

from riskcurve.cli import main

if __name__ == "__main__":
    sys.exit(main())
