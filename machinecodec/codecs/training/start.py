"""The model that a run starts from, and the defaults that follow from it."""

from dataclasses import replace

import torch

from ...checkpoints.codec import restore
from ...checkpoints.shipped import locate_codec
from ...checkpoints.store import Card, Checkpoint, learned_tensors, load_learned
from ...errors import MachineCodecError
from ...tensors import has_fast_bfloat16
from ..mlic import lite_start
from ..mlic.architectures import CONDITIONED, LITE, size_of
from ..mlic.model import MLICPlusPlus
from ..quality import HIGHEST, LOWEST
from .settings import DEFAULT_STEPS, FROM_SCRATCH, Settings

# Below this a strided layer meets a 1x1 grid, for which oneDNN's bfloat16 gradient is garbage.
MIN_CROP = 48


def starting_model(settings: Settings) -> tuple[MLICPlusPlus, Card]:
    architecture = settings.architecture or LITE
    init = settings.init or ("lite-mse" if architecture == LITE else FROM_SCRATCH)
    torch.manual_seed(settings.seed)
    if init == FROM_SCRATCH:
        if settings.decoder_only:
            raise MachineCodecError("--decoder-only needs trained weights to start from")
        model = MLICPlusPlus(architecture)
        if architecture == LITE:
            lite_start.start(model.network)
        return model, Card("codec", architecture, (LOWEST, HIGHEST))
    checkpoint = Checkpoint.read(locate_codec(init), "codec")
    if settings.architecture not in (None, size_of(checkpoint.card.architecture)):
        raise MachineCodecError(f"{init} is a {checkpoint.card.architecture}, not a {architecture}")
    return restore(checkpoint), checkpoint.card


def prepared(model: MLICPlusPlus, conditioned: bool, decoder_only: bool) -> MLICPlusPlus:
    """With a preference-conditioned decoder if that is needed, and what must not move frozen."""
    if conditioned and model.network.preference is None:
        plain, model = model, MLICPlusPlus(model.architecture + CONDITIONED)
        load_learned(model, learned_tensors(model) | learned_tensors(plain), "the start")
    # z is rounded around fixed medians and tables come from the density, so no auxiliary loss.
    model.entropy_bottleneck.quantiles.requires_grad_(False)
    if decoder_only:
        for name, parameter in model.named_parameters():
            parameter.requires_grad_(name.startswith(("network.g_s.", "network.preference.")))
    return model


def with_defaults(settings: Settings, start: Card, device: torch.device) -> Settings:
    lite = size_of(start.architecture) == LITE
    optimizer = settings.optimizer or ("soap" if lite else "adam")
    rate = 1e-4 if optimizer == "adam" else 3e-4 if start.history else 8e-4
    return replace(
        settings,
        architecture=start.architecture,
        steps=None if settings.minutes else settings.steps or DEFAULT_STEPS,
        crop=settings.crop or (224 if lite else 256),
        least_scale=settings.least_scale or start.least_scale,
        optimizer=optimizer,
        learning_rate=settings.learning_rate or rate,
        precision=settings.precision or ("bfloat16" if has_fast_bfloat16(device) else "float32"),
    )


def crop_sides(crop: int, multiple: int, min_size: int) -> list[int]:
    """Sides up to 48 below `crop`, so that `lite` meets every remainder of the hyperprior's 64."""
    smallest = max(min_size, MIN_CROP)
    if crop % multiple or crop < smallest:
        raise MachineCodecError(
            f"the crop must be a multiple of {multiple} and at least {smallest}; got {crop}"
        )
    return [side for side in range(crop, crop - 64, -multiple) if side >= smallest]
