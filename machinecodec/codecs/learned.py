"""Pictures to `.mci` files and back, with an MLIC++ checkpoint."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..checkpoints import shipped
from ..checkpoints.store import Checkpoint, load_learned
from ..errors import FormatError, MachineCodecError, ModelError
from ..pictures import as_shown
from ..tensors import channels_last, choose_device, from_levels, full_precision, to_image
from .base import Codec
from .exact import decode_alpha, decode_palette, encode_alpha, encode_palette
from .mci import MciFile
from .mlic.architectures import FOR_MACHINES, LITE, build_network, size_of
from .mlic.latent_coder import LatentCoder, alike, tile_count
from .mlic.network import LATENT_STRIDE, Network
from .quality import MIDDLE, STEPS_PER_UNIT, best_within
from .scaling import WHOLE, checked_scale, coded_size, usual_scale
from .shading import apply_shading, block_colours, encode_shading, needs_shading

LOSSLESS_ALLOWANCE_BYTES = 64
MAX_EFFORT = 256

Coded = tuple[int, list[bytes]]  # the percent of each side that was coded, and the colour chunks


def load_codec(
    model: str | Path | None = None,
    device: str | torch.device | None = None,
    preference: float | None = None,
    effort: int = 0,
    scale: float | None = None,
) -> LearnedCodec:
    """A shipped model by name (the default one if None), a checkpoint file, or a run's folder.

    A model trained with `ugicm` decodes for machines, or with a `preference` of 0 for people.
    `effort` is the number of steps in which the encoder refines each picture for machines.
    `scale` is the share of each side at which pictures are coded, in place of the model's choice.
    """
    path = shipped.locate_codec(shipped.DEFAULT_CODEC if model is None else model)
    checkpoint = Checkpoint.read(path, "codec")
    return LearnedCodec(checkpoint, shipped.codec_name(path), device, preference, effort, scale)


@cache
def shipped_codec(path: Path, device: str | None = None) -> LearnedCodec:
    """Shipped files never change, so each is loaded once."""
    return load_codec(path, device)


def codec_for(file: MciFile, device: str | None = None) -> LearnedCodec:
    if (path := shipped.codec_with_fingerprint(file.fingerprint)) is None:
        raise ModelError(
            f"the file was made with model {file.fingerprint}, which is not a shipped one; "
            "give its checkpoint with --model, or to load_codec"
        )
    return shipped_codec(path, device)


def decompress(data: bytes) -> Image.Image:
    """Decodes a file of any shipped model, found by the file's fingerprint."""
    return codec_for(MciFile.parse(data)).decompress(data)


def _load_network(checkpoint: Checkpoint) -> Network:
    with torch.random.fork_rng(devices=[]):  # loading must not move the caller's random numbers
        network = build_network(checkpoint.card.architecture)
    load_learned(network, checkpoint.part("network."), "the checkpoint")
    return channels_last(network).eval().requires_grad_(False)


def _packer(image: Image.Image, fingerprint: str) -> Callable[[float, Coded], bytes]:
    """Makes files with the model's streams, or with a palette if that is about as small."""
    palette = encode_palette(image) or []
    alpha = [encode_alpha(image.getchannel("A"))] if image.has_transparency_data else []

    def pack(quality: float, coded: Coded) -> bytes:
        percent, streams = coded
        lossless = 0 < sum(map(len, palette)) <= sum(map(len, streams)) + LOSSLESS_ALLOWANCE_BYTES
        if lossless:
            percent, streams = WHOLE, palette
        chunks = alpha + streams
        file = MciFile(*image.size, image.mode, quality, fingerprint, chunks, lossless, percent)
        return file.to_bytes()

    return pack


def _resized(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    return image if image.size == size else image.resize(size, Image.Resampling.LANCZOS)


def _picture(file: MciFile, image: Image.Image) -> Image.Image:
    if file.mode.startswith("L"):
        image = image.convert("L")
    image = _resized(image, file.size)
    if file.mode.endswith("A"):
        image.putalpha(decode_alpha(file.chunks[0], file.size))
    return image


def _streams_and_shading(
    file: MciFile, latent_size: tuple[int, int]
) -> tuple[list[bytes], bytes | None]:
    chunks = file.colour_chunks
    shaded = len(chunks) > tile_count(latent_size)
    return (chunks[:-1], chunks[-1]) if shaded else (chunks, None)


class LearnedCodec(Codec):
    """The transforms run on `device`. Files decode alike wherever they were made."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        name: str,
        device: str | torch.device | None = None,
        preference: float | None = None,
        effort: int = 0,
        scale: float | None = None,
    ) -> None:
        assert checkpoint.card.qualities is not None
        self.name = name
        self.card = checkpoint.card
        self.identity = checkpoint.card.fingerprint + f" at effort {effort}" * bool(effort)
        self._scale = None if scale is None else checked_scale(scale)
        if scale is not None:
            self.identity += f" at scale {scale:g}"
        elif self.card.least_scale < 1:
            self.identity += f" down to scale {self.card.least_scale:g}"
        self.lowest, self.highest = checkpoint.card.qualities
        first, last = (round(quality * STEPS_PER_UNIT) for quality in checkpoint.card.qualities)
        self.qualities = [step / STEPS_PER_UNIT for step in range(first, last + 1)]
        halves = range(math.ceil(2 * self.lowest), math.floor(2 * self.highest) + 1)
        self.curve_qualities = [half / 2 for half in halves] or [self.lowest]
        self.device = choose_device(device)
        self._network = _load_network(checkpoint).to(self.device)
        self._latents = LatentCoder(self._network, checkpoint)
        self._shades = size_of(self.card.architecture) == LITE  # the paper's size stays the paper's
        if preference is not None and self._network.preference is None:
            raise MachineCodecError(f"{name} takes no preference; models trained with ugicm do")
        self._preference = FOR_MACHINES if preference is None else preference
        if not 0 <= self._preference <= 1:
            raise MachineCodecError(f"the preference must be from 0 to 1; got {preference}")
        if not (isinstance(effort, int) and 0 <= effort <= MAX_EFFORT):
            raise MachineCodecError(
                f"the effort must be a whole number from 0 to {MAX_EFFORT}; got {effort}"
            )
        self._refine = None
        if effort:
            from .refine import Refiner  # it imports CompressAI

            self._refine = Refiner(checkpoint, effort, self._preference, self.device)

    def compress(
        self, image: Image.Image, quality: float | None = None, *, bpp: float | None = None
    ) -> bytes:
        """The `.mci` file at `quality`, or at the best quality that takes at most `bpp`."""
        if bpp is None:
            return self.compress_many([image], quality)[0]
        if quality is not None:
            raise MachineCodecError("give a quality or a bpp, not both")
        return self._compress_within(as_shown(image), bpp)

    def decompress(self, data: bytes) -> Image.Image:
        return self.decompress_many([data])[0]

    def compress_many(
        self, images: Sequence[Image.Image], quality: float | None = None
    ) -> list[bytes]:
        """The same files as from `compress`, sooner if the pictures are small and of one size."""
        shown, quality = [as_shown(image) for image in images], self.checked(quality)
        pairs = zip(shown, self._encode(shown, quality), strict=True)
        fingerprint = self.card.fingerprint
        return [_packer(image, fingerprint)(quality, coded) for image, coded in pairs]

    def decompress_many(self, files: Sequence[bytes]) -> list[Image.Image]:
        parsed = [MciFile.parse(data) for data in files]
        for file in parsed:
            if not self.identity.startswith(file.fingerprint):
                raise ModelError(
                    f"the file was made with model {file.fingerprint}, "
                    f"but {self.name} is {self.identity[: len(file.fingerprint)]}"
                )
            if not self.lowest <= file.quality <= self.highest:
                raise FormatError("the file's quality is outside its model's range")
        lossy = iter(self._decode([file for file in parsed if not file.lossless]))
        return [
            _picture(f, decode_palette(f.colour_chunks, f.size) if f.lossless else next(lossy))
            for f in parsed
        ]

    def checked(self, quality: float | None) -> float:
        """The quality that a file would store for this request."""
        if quality is None:
            quality = min(max(MIDDLE, self.lowest), self.highest)
        if not self.lowest <= quality <= self.highest:
            offer = f"qualities {self.lowest:g} to {self.highest:g}"
            if self.lowest == self.highest:
                offer = f"one rate, quality {self.lowest:g}"
            raise MachineCodecError(f"{self.name} has {offer}; got {quality:g}")
        return round(quality * STEPS_PER_UNIT) / STEPS_PER_UNIT

    def _latent_size(self, width: int, height: int) -> tuple[int, int]:
        multiple = self._network.side_multiple
        rows, columns = (
            -(-side // multiple) * multiple // LATENT_STRIDE for side in (height, width)
        )
        return rows, max(columns, 2)  # a single position would leave no anchor

    def _percent(self, size: tuple[int, int], quality: float) -> int:
        return round(WHOLE * (self._scale or usual_scale(size, quality, self.card.least_scale)))

    @torch.inference_mode()
    def _encode(self, images: list[Image.Image], quality: float) -> list[Coded]:
        percents = [self._percent(image.size, quality) for image in images]
        sizes = [coded_size(image.size, own) for image, own in zip(images, percents, strict=True)]
        with full_precision(self.device):
            latents, colours = self._analyse(images, sizes, quality)
            chunks = self._latents.encode(latents, [quality] * len(images))
            for i, wanted in colours.items():
                decoded = block_colours(self._synthesise([latents[i]], [quality]))
                chunks[i].append(encode_shading(wanted, decoded, quality))
        return list(zip(percents, chunks, strict=True))

    def _analyse(
        self, images: list[Image.Image], sizes: list[tuple[int, int]], quality: float
    ) -> tuple[list[Tensor], dict[int, Tensor]]:
        """Each picture's latent, and by their numbers the colours of those that get a shading."""
        latents: dict[int, Tensor] = {}
        colours = {}
        for numbers in alike([self._latent_size(*size) for size in sizes]):
            x = self._padded([_resized(images[i].convert("RGB"), sizes[i]) for i in numbers])
            y = self._network.g_a(x, x.new_full([len(x)], quality), tiled=True)
            for i, own_x, own_y in zip(numbers, x, y, strict=True):
                latents[i] = self._refine(own_x, own_y, quality) if self._refine else own_y
                if self._shades and needs_shading(sizes[i]):
                    colours[i] = block_colours(own_x[None].permute(0, 3, 1, 2))
        return [latents[number] for number in range(len(images))], colours

    def _synthesise(self, latents: list[Tensor], qualities: list[float]) -> Tensor:
        """(batch, 3, height, width) in [0, 1]."""
        y_hat = torch.stack(latents).to(self.device)
        quality = y_hat.new_tensor(qualities)
        preference = torch.full_like(quality, self._preference)
        x_hat = self._network.synthesise(y_hat, quality, preference, tiled=True)
        return x_hat.clamp_(0, 1).permute(0, 3, 1, 2)

    @torch.inference_mode()
    def _decode(self, files: list[MciFile]) -> list[Image.Image]:
        sizes = [self._latent_size(*file.coded_size) for file in files]
        parts = [_streams_and_shading(*own) for own in zip(files, sizes, strict=True)]
        qualities = [file.quality for file in files]
        images: dict[int, Image.Image] = {}
        with full_precision(self.device):
            latents = self._latents.decode([streams for streams, _ in parts], sizes, qualities)
            for numbers in alike(sizes):
                x_hat = self._synthesise(
                    [latents[i] for i in numbers], [qualities[i] for i in numbers]
                )
                for i, x in zip(numbers, x_hat.split(1), strict=True):
                    if (shading := parts[i][1]) is not None:
                        apply_shading(x, shading, qualities[i])
                    width, height = files[i].coded_size
                    images[i] = to_image(x[0, :, :height, :width])
        return [images[number] for number in range(len(files))]

    def _padded(self, images: list[Image.Image]) -> Tensor:
        """Pictures of one latent size as (batch, rows, columns, 3), with their edges repeated."""
        height, width = (side * LATENT_STRIDE for side in self._latent_size(*images[0].size))
        levels = []
        for image in images:
            margins = [(0, height - image.height), (0, width - image.width), (0, 0)]
            levels.append(np.pad(np.asarray(image), margins, "edge"))
        return from_levels(np.stack(levels), self.device)

    def _compress_within(self, image: Image.Image, bpp: float) -> bytes:
        if not 0 < bpp < math.inf:
            raise MachineCodecError(f"bpp must be above 0; got {bpp:g}")
        pixels, pack = image.width * image.height, _packer(image, self.card.fingerprint)
        data = best_within(
            lambda quality: pack(quality, self._encode([image], quality)[0]),
            bpp * pixels / 8,
            (self.lowest, self.highest),
        )
        if 8 * len(data) > bpp * pixels:
            least = math.ceil(8e4 * len(data) / pixels) / 1e4
            raise MachineCodecError(f"{self.name} needs at least {least} bpp for this picture")
        return data
