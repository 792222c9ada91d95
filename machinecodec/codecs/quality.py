"""The quality scale of learned codecs."""

import math
from collections.abc import Callable

LOWEST = 1
MIDDLE = 3
HIGHEST = 5
# Files store quality in steps of 1/50, each about 1.4% in size.
STEPS_PER_UNIT = 50
_GUESSES = 6  # then bisection takes over


def best_within(
    encode: Callable[[float], bytes], budget_bytes: float, qualities: tuple[float, float]
) -> bytes:
    """A file that fits while the next quality's does not; the smallest file if none fits."""
    low, high = (round(quality * STEPS_PER_UNIT) for quality in qualities)
    fits, fails = low - 1, high + 1
    guess = (low + high) // 2
    doubling: float = STEPS_PER_UNIT  # the steps in which the size doubles, as on most photos
    files: dict[int, bytes] = {}
    while fails - fits > 1:
        trial = (
            min(max(guess, fits + 1), fails - 1) if len(files) < _GUESSES else (fits + fails) // 2
        )
        previous, files[trial] = next(reversed(files), trial), encode(trial / STEPS_PER_UNIT)
        fits, fails = (trial, fails) if len(files[trial]) <= budget_bytes else (fits, trial)
        growth = math.log2(len(files[trial]) / len(files[previous]))
        if growth * (trial - previous) > 0:
            doubling = (trial - previous) / growth
        guess = trial + math.floor(math.log2(budget_bytes / len(files[trial])) * doubling)
    return files[max(fits, low)]
