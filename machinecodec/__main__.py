"""For `torchrun -m machinecodec ...`."""

import sys

from .cli import main

sys.exit(main())
