"""What defines a training run."""

import math
from dataclasses import dataclass

from ...errors import MachineCodecError
from ..scaling import checked_scale

DEFAULT_STEPS = 10_000
FROM_SCRATCH = "none"
OPTIMIZERS = ("soap", "adam")
PRECISIONS = ("float32", "bfloat16")


@dataclass(frozen=True)
class Settings:
    """A None is filled in to suit the architecture, the distortion and the device."""

    images: tuple[str, ...]
    distortion: str
    architecture: str | None = None
    init: str | None = None  # a model to start from, or "none"
    lambdas: tuple[float, ...] | None = None  # one, or those of qualities 1 and 5
    steps: int | None = None
    minutes: float | None = None
    batch_size: int = 8  # in each process
    crop: int | None = None
    zoom: float = 1.0  # the most by which a crop is enlarged or reduced
    optimizer: str | None = None
    learning_rate: float | None = None
    precision: str | None = None
    validation: str | None = None  # a folder; by default a few of `images` are held out
    validate_every: int = 1000
    least_scale: float | None = None  # goes into the card, and does not change the training
    decoder_only: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        if self.steps is not None and self.minutes is not None:
            raise MachineCodecError("give steps or minutes, not both")
        for name in ("steps", "minutes", "batch_size", "crop", "learning_rate", "validate_every"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise MachineCodecError(f"{name.replace('_', ' ')} must be above 0; got {value}")
        if not 1 <= self.zoom < math.inf:
            raise MachineCodecError(f"the zoom must be at least 1; got {self.zoom}")
        if self.least_scale is not None:
            checked_scale(self.least_scale)
        if self.seed < 0:
            raise MachineCodecError("the seed must not be negative")
        if (lambdas := self.lambdas) is not None and not (
            len(lambdas) in (1, 2) and 0 < lambdas[0] <= lambdas[-1] < math.inf
        ):
            raise MachineCodecError("give one positive lambda, or a low and a high one")
