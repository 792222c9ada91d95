"""`train-metric`: from a PCMP set to a checkpoint that `create_distortion` loads."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from ..cache import Cache
from ..checkpoints.store import Card, Checkpoint
from ..distortions import student
from ..distortions.fitted import read_head
from ..errors import MachineCodecError
from ..pictures import find_pictures, shown_size, spread
from ..progress import Progress, silent, tracked
from ..tensors import choose_device
from .fit_head import fit_head
from .fit_student import fit_student
from .lessons import Lessons
from .measured import Teacher
from .points import Points
from .released import open_pcmp

DEFAULT_STEPS = 3000


@dataclass(frozen=True)
class Recipe:
    architecture: str = "mlclipsim"
    voters: Sequence[str] | None = None  # those whose votes count; all by default
    # The rest is for the student.
    teacher: str | None = None  # a head; by default that of `mlclipsim`
    images: Sequence[Path] = ()  # further pictures, which only the teacher labels
    limit: int | None = None
    degradations: Sequence[str] = ()
    steps: int | None = None


def train_metric(
    pcmp: Path, recipe: Recipe, device: str | None = None, progress: Progress = silent
) -> Checkpoint:
    is_student = recipe.architecture == student.ARCHITECTURE
    if not is_student and (
        recipe.teacher or recipe.images or recipe.degradations or recipe.steps or recipe.limit
    ):
        raise MachineCodecError(f"only {student.ARCHITECTURE} takes a teacher, pictures or steps")
    votes = open_pcmp(pcmp, device)
    votes.check_voters(recipe.voters)
    references = votes.split("train")
    history = {
        "data": pcmp.resolve().name,
        "labels": "model-labelled",
        "voters": list(recipe.voters or votes.voters),
        "references": len(references),
        "pairs": sum(len(votes.pairs(reference, recipe.voters)) for reference in references),
    }
    if not history["pairs"]:
        raise MachineCodecError("these voters abstain on every training pair")
    with closing(Cache(pcmp)) as cache:
        teacher = Teacher(cache, device)
        if not is_student:
            tensors = fit_head(
                votes, recipe.architecture, recipe.voters, teacher, progress
            ).state_dict()
        else:
            paths = spread(find_pictures(recipe.images), recipe.limit)
            for path in paths:
                shown_size(path)
            maker = Points(pcmp, device)
            points = maker.named(recipe.degradations or ["default"]) if paths else []
            head = read_head(recipe.teacher or "mlclipsim")
            source = Lessons(cache, teacher, head.requires_grad_(False))
            kinds = [
                [
                    source.voted(votes, r, recipe.voters)
                    for r in tracked(references, "measuring", progress)
                ],
                [
                    source.unvoted(path, maker, points)
                    for path in tracked(paths, "labelling", progress)
                ],
            ]
            steps = recipe.steps or DEFAULT_STEPS
            fitted = fit_student(
                source, [k for k in kinds if k], steps, cache, choose_device(device), progress
            )
            tensors = {name: tensor.half() for name, tensor in fitted.state_dict().items()}
            history |= {
                "teacher": head.architecture,
                "unvoted_pictures": len(paths),
                "steps": steps,
            }
    return Checkpoint.sealed(Card("metric", recipe.architecture, history=[history]), tensors)
