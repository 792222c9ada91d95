"""Fitting a head on CLIP's cached evidence to the votes, with the paper's loss."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ..distortions.clip_heads import HEADS, Head, RichHead
from ..progress import Progress, tracked
from .measured import Teacher
from .votes import Pair, Reference, VoteSet

# The pull of the rich head's weights towards 0. Validation picks among them.
_PENALTIES = (3e-2, 1e-2, 3e-3, 1e-3, 3e-4)
_ITERATIONS = 150


def indexed(pairs: Sequence[Pair], points: Sequence[str]) -> tuple[Tensor, Tensor]:
    """Each pair's two places in `points`, and its share."""
    places = [(points.index(pair.first), points.index(pair.second)) for pair in pairs]
    return torch.tensor(places).view(-1, 2).long(), torch.tensor([pair.share for pair in pairs])


def vote_loss(values: Tensor, places: Tensor, shares: Tensor, scale: float | Tensor) -> Tensor:
    first, second = values[places].T
    return F.binary_cross_entropy_with_logits(scale * (second - first), shares)


@dataclass(frozen=True)
class Examples:
    terms: Tensor
    places: Tensor
    shares: Tensor

    def loss(self, head: Head) -> Tensor:
        return vote_loss(head.combine(self.terms), self.places, self.shares, head.vote_scale)


def _examples(
    votes: VoteSet,
    references: Sequence[Reference],
    voters: Sequence[str] | None,
    teacher: Teacher,
    head: Head,
    progress: Progress,
) -> Examples:
    parts, places, shares, count = [], [], [], 0
    for reference in tracked(references, "measuring", progress):
        found = head.terms(teacher.on(votes, reference))
        own, own_shares = indexed(votes.pairs(reference, voters), votes.paired_points(reference))
        parts.append(found)
        places.append(own + count)
        shares.append(own_shares)
        count += len(found)
    return Examples(torch.cat(parts), torch.cat(places), torch.cat(shares))


def _fit(head: Head, examples: Examples, penalty: float) -> Head:
    optimizer = torch.optim.LBFGS(
        head.parameters(), max_iter=_ITERATIONS, line_search_fn="strong_wolfe"
    )

    def objective() -> Tensor:
        optimizer.zero_grad()
        loss = examples.loss(head)
        if isinstance(head, RichHead):
            loss = loss + penalty * head.weight.square().sum()
        loss.backward()
        return loss

    optimizer.step(objective)
    return head.requires_grad_(False)


def fit_head(
    votes: VoteSet,
    architecture: str,
    voters: Sequence[str] | None,
    teacher: Teacher,
    progress: Progress,
) -> Head:
    """To convergence on the training references. The test references are never read."""
    head = HEADS[architecture]()
    rich = isinstance(head, RichHead)
    held = votes.split("validation") if rich else []
    training = _examples(votes, votes.split("train"), voters, teacher, head, progress)
    if not rich:
        return _fit(head, training, 0)
    validation = _examples(votes, held, voters, teacher, head, progress)
    heads = [
        _fit(RichHead(), training, penalty) for penalty in tracked(_PENALTIES, "fitting", progress)
    ]
    return min(heads, key=lambda head: validation.loss(head).item())
