"""`python cli.py ...` equals `machinecodec ...`."""

import sys

from machinecodec.cli import main

if __name__ == "__main__":
    sys.exit(main())
