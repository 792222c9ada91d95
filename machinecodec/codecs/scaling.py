"""The size at which a picture is coded, in percent of its sides.

At low rates, a model finds more in a smaller picture that is coded well than in the whole one
coded badly. That ends where the picture is about as small as a classifier's input.
"""

import math

from ..errors import MachineCodecError
from .quality import MIDDLE

WHOLE = 100
LEAST_PIXELS = 100_000


def is_scale(value: float) -> bool:
    return 1 / WHOLE <= value <= 1


def checked_scale(scale: float) -> float:
    if not is_scale(scale):
        raise MachineCodecError(f"a scale must be from {1 / WHOLE} to 1; got {scale:g}")
    return scale


def usual_scale(size: tuple[int, int], quality: float, least_scale: float) -> float:
    """Falls from 1 at the middle quality to `least_scale` one unit below it."""
    by_quality = 1 - (1 - least_scale) * (MIDDLE - quality)
    return min(1, max(by_quality, least_scale, math.sqrt(LEAST_PIXELS / math.prod(size))))


def coded_size(size: tuple[int, int], percent: int) -> tuple[int, int]:
    width, height = (-(-side * percent // WHOLE) for side in size)
    return width, height
