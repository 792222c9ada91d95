"""The training loop."""

import itertools
import statistics
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ... import ranks
from ...checkpoints.codec import export
from ...checkpoints.store import learned_tensors, load_learned
from ...distortions import create_distortion
from ...distortions.base import ByPreference
from ...errors import MachineCodecError
from ...pictures import find_pictures, spread
from ...progress import Progress, ahead, silent
from ...tensors import channels_last, choose_device
from ..learned import LearnedCodec
from . import validation
from .crops import Crops
from .objective import Objective
from .optimizer import Optimizer
from .replay import Replayed
from .run_folder import RunFolder
from .settings import Settings
from .start import crop_sides, prepared, starting_model, with_defaults

LOG_EVERY = 20
SAVE_EVERY_SECONDS = 120
MAX_BAD_STREAK = 20


@dataclass
class Record:
    """How far a run has come."""

    step: int = 0
    seconds: float = 0.0
    skipped: int = 0
    training: list[dict[str, float]] = field(default_factory=list)
    validation: list[dict[str, float]] = field(default_factory=list)
    unlogged: list[list[float]] = field(default_factory=list)  # loss, bpp, distortion, data wait


def train_codec(
    settings: Settings,
    run: Path,
    *,
    resume: bool = False,
    device: str | None = None,
    progress: Progress = silent,
) -> Path:
    """Trains until the budget is spent, and returns the path of the exported model."""
    trainer = Trainer(settings, RunFolder(run), resume, choose_device(device))
    trainer.train(progress)
    return trainer.folder.model


class Trainer:
    def __init__(
        self, settings: Settings, folder: RunFolder, resume: bool, device: torch.device
    ) -> None:
        paths = find_pictures([Path(path) for path in settings.images])
        model, self.start = starting_model(settings)
        self.settings = settings = with_defaults(settings, self.start, device)
        assert settings.crop and settings.optimizer and settings.learning_rate
        assert self.start.qualities
        self.folder, self.device = folder, device

        # Everything that a resumed run must share with the unbroken one.
        self.definition = asdict(settings) | {
            "images": [Path(path).resolve().name for path in settings.images],
            "validation": settings.validation and Path(settings.validation).resolve().name,
            "init": self.start.fingerprint or None,
            "pictures": len(paths),
            "processes": ranks.count(),
        }
        state = folder.read_state(resume, self.definition)

        distortion = create_distortion(settings.distortion).to(device)
        self.objective = Objective.create(distortion, settings.lambdas, self.start.qualities)
        if settings.validation is None:
            paths, held = validation.hold_out(paths)
        else:
            held = spread(find_pictures([Path(settings.validation)]), validation.MAX_PICTURES)
        self.held_out = validation.read_centres(held, distortion.min_size)
        sides = crop_sides(settings.crop, model.network.side_multiple, distortion.min_size)
        self.crops = Crops(paths, sides, settings.batch_size, settings.seed, settings.zoom)

        model = prepared(model, isinstance(distortion, ByPreference), settings.decoder_only)
        self.model = channels_last(model).to(device).train()
        replay = device.type == "cuda" and ranks.count() == 1 and distortion.replayable
        self.optimizer = Optimizer(model, settings.optimizer, settings.learning_rate, replay)
        self.gradients = Replayed(self._gradients, device) if replay else self._gradients
        self.record = Record()
        if state is not None:
            load_learned(model, state["model"], "the saved state")
            self.optimizer.load_state_dict(state["optimizer"])
            self.record = Record(**state["record"])
        self.forward: nn.Module = model
        if ranks.count() > 1:
            ranks.join()
            self.forward = nn.parallel.DistributedDataParallel(model, forward_sync_buffers=False)

    @property
    def budget_used(self) -> float:
        if self.settings.steps is not None:
            return self.record.step / self.settings.steps
        assert self.settings.minutes is not None
        return self.record.seconds / (60 * self.settings.minutes)

    def train(self, progress: Progress) -> None:
        steps, depth = itertools.count(self.record.step), 2 if self.device.type == "cpu" else 6
        with closing(ahead(self.crops.batch, steps, depth)) as batches:
            self._spend_budget(batches, progress)
        self._export()
        self._save()

    def _spend_budget(self, batches: Iterator[Tensor], progress: Progress) -> None:
        record = self.record
        durations: deque[float] = deque(maxlen=LOG_EVERY)
        saved_at, bad_streak = record.seconds, 0
        while self.budget_used < 1:
            began = time.monotonic()
            batch = next(batches)
            waited = time.monotonic() - began
            if (terms := self._step(batch)) is None:
                record.skipped, bad_streak = record.skipped + 1, bad_streak + 1
                if bad_streak == MAX_BAD_STREAK:
                    self._save()
                    raise MachineCodecError(
                        f"training stopped after {bad_streak} steps in a row whose gradients were "
                        f"not finite; {self.folder.path} keeps the last good state"
                    )
            else:
                bad_streak = 0
                record.unlogged.append([*terms, waited])

            durations.append(ranks.gather(time.monotonic() - began)[0])
            usual = statistics.median(durations)  # a suspended process spends no budget
            record.seconds += usual if durations[-1] > 10 * usual else durations[-1]
            record.step += 1
            finished = self.budget_used >= 1
            if record.step % LOG_EVERY == 0 or finished:
                self._log()
            if record.step % self.settings.validate_every == 0 and not finished:
                self._export()
            if record.seconds - saved_at > SAVE_EVERY_SECONDS or record.step == 1 or finished:
                self._save()
                saved_at = record.seconds
            progress("training", min(1, self.budget_used), 1, self._note())

    def _step(self, batch: Tensor) -> list[float] | None:
        """The loss, bpp and distortion, or None if the step had to be skipped."""
        step = self.record.step
        seed = np.random.SeedSequence([self.settings.seed, ranks.rank(), step]).generate_state(1)
        torch.manual_seed(int(seed[0]))
        terms = self.gradients(batch.to(self.device))
        with self._precision():
            good = self.optimizer.update(step, self.budget_used)
        return terms.tolist() if good else None

    def _gradients(self, batch: Tensor) -> Tensor:
        with self._precision():
            terms = self.objective(self.forward, batch.permute(0, 3, 1, 2) / 255)
        terms[0].backward()
        return torch.stack(terms).detach()

    def _precision(self) -> torch.autocast:
        mixed = self.settings.precision == "bfloat16"
        return torch.autocast(self.device.type, torch.bfloat16, enabled=mixed)

    def _position(self) -> dict[str, float]:
        return {"step": self.record.step, "minutes": round(self.record.seconds / 60, 2)}

    def _log(self) -> None:
        if self.record.unlogged:
            names = ("loss", "bpp", "distortion", "data_wait_seconds")
            means = dict(zip(names, np.mean(self.record.unlogged, 0).tolist(), strict=True))
            self.record.training.append(self._position() | means | {"skipped": self.record.skipped})
            self.record.unlogged.clear()

    def _note(self) -> str:
        note = f"step {self.record.step}"
        for row in self.record.training[-1:]:
            note += ", loss {loss:.4f}, {bpp:.3f} bpp".format(**row)
        return note

    def _save(self) -> None:
        if ranks.is_first():
            self.folder.write_state(
                {
                    "settings": self.definition,
                    "model": learned_tensors(self.model),
                    "optimizer": self.optimizer.state_dict(),
                    "record": asdict(self.record),
                }
            )
            self.folder.write_log("training", self.record.training)

    def _export(self) -> None:
        if not ranks.is_first():
            return
        leg: dict[str, Any] = self.definition | {
            "lambdas": self.objective.lambdas,
            "steps": self.record.step,
            "minutes": self._position()["minutes"],
            "device": self.device.type,
        }
        assert self.settings.least_scale
        history = [*self.start.history, leg]
        checkpoint = export(
            self.model, self.objective.qualities, history, self.settings.least_scale
        )
        checkpoint.write(self.folder.model)
        rows = self.record.validation
        if self.held_out and not (rows and rows[-1]["step"] == self.record.step):
            codec = LearnedCodec(checkpoint, self.folder.path.name, self.device)
            scores = validation.validate(codec, self.held_out, self.objective.distortion)
            rows += [self._position() | row for row in scores]
            self.folder.write_log("validation", rows)
