"""Bootstrap draws. They depend only on the count, so that results on the same items are paired."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

REPLICATES = 200


def bootstrap_weights(count: int) -> NDArray[np.float64]:
    """(1 + REPLICATES, count): how often each item is drawn. Row 0 is the sample itself."""
    random = np.random.RandomState(0)  # whose numbers NumPy promises never to change
    draws = [
        np.bincount(random.randint(count, size=count), minlength=count) for _ in range(REPLICATES)
    ]
    return np.stack([np.ones(count), *draws])


def interval(replicates: ArrayLike) -> list[float] | None:
    """The central 95%. None if more than a tenth of the replicates have no value."""
    values = np.asarray(replicates, float)
    if np.isfinite(values).mean() < 0.9:
        return None
    return np.nanquantile(values, (0.025, 0.975)).tolist()
