"""The student with texture statistics, so that like texture in another place is worth something."""

import torch.nn.functional as F
from torch import Tensor

from .base import Distortion
from .fitted import load_fitted
from .smoothing import smoothed
from .student import ARCHITECTURE, Student

STUDENT_WEIGHT, STATISTICS_WEIGHT = 0.6, 0.35
_WINDOWS = (8, 4, 4)  # in each stage's positions: 32, 32 and 64 pixels

Features = tuple[list[Tensor], list[Tensor]]


def _statistics(x: Tensor, window: int) -> tuple[Tensor, Tensor]:
    """The mean and the deviation in windows that overlap by half."""
    size = [min(window, side) for side in x.shape[2:]]
    mean, square = (F.avg_pool2d(power, size, window // 2) for power in (x, x * x))
    return mean, (square - mean * mean + 1e-5).sqrt()


class Textured(Distortion):
    min_size, grid, lambdas = Student.min_size, Student.grid, Student.lambdas
    replayable = True

    def __init__(self, largest_side: float = Student.largest_side) -> None:
        super().__init__()
        student = load_fitted(ARCHITECTURE)
        assert isinstance(student, Student)
        student.largest_side = largest_side
        self.student = smoothed(student)

    def features(self, pictures: Tensor) -> Features:
        stages = self.student.features(pictures)
        pairs = map(_statistics, stages, _WINDOWS, strict=True)
        return stages, [own for pair in pairs for own in pair]

    def evidence_map(self, reference: Features, distorted: Features) -> Tensor | None:
        return self.student.evidence_map(reference[0], distorted[0])

    def compare(self, reference: Features, distorted: Features) -> Tensor:
        pairs = zip(reference[1], distorted[1], strict=True)
        texture = sum((a - b).square().sum(1).mean((1, 2)) for a, b in pairs)
        pointwise = self.student.compare(reference[0], distorted[0])
        return STUDENT_WEIGHT * pointwise + STATISTICS_WEIGHT * texture
