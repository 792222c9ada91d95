"""Several single-rate models as one codec. Quality n is the n-th model."""

import struct
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from PIL import Image

from ..errors import unknown_name
from ..hub import loading, weights_digest
from ..tensors import choose_device, full_precision, to_image, to_tensor
from .base import Codec
from .learned import LearnedCodec
from .mci import MciFile


class Ladder(Codec):
    """Checkpoints, each at its default quality. A file's fingerprint tells its model."""

    def __init__(self, name: str, rungs: Sequence[LearnedCodec]) -> None:
        self.name, self._rungs = name, rungs
        self.identity = " ".join(rung.identity for rung in rungs)
        self.qualities = self.curve_qualities = range(1, len(rungs) + 1)

    def compress(self, image: Image.Image, quality: float) -> bytes:
        return self._rungs[round(quality) - 1].compress(image)

    def decompress(self, data: bytes) -> Image.Image:
        fingerprint = MciFile.parse(data).fingerprint
        return next(r for r in self._rungs if r.identity.startswith(fingerprint)).decompress(data)


class Zoo(Codec):
    """An architecture of CompressAI's zoo, trained for MSE.

    Its streams decode only where they were written, so the identity names the machine's kernels.
    """

    _HEADER = struct.Struct(">BHHI")  # quality, width, height, length of the first stream
    _MULTIPLE = 64

    def __init__(self, architecture: str, device: str | None = None) -> None:
        from compressai.zoo import image

        if architecture not in image.model_urls:
            raise unknown_name("CompressAI model", architecture, image.model_urls)
        self.name, self._device = f"compressai:{architecture}", choose_device(device)
        self.qualities = self.curve_qualities = sorted(image.model_urls[architecture]["mse"])[:6]
        with loading(self.name, "put its files in TORCH_HOME/hub/checkpoints"):
            models = [
                image._load_model(architecture, "mse", quality, pretrained=True, progress=False)
                for quality in self.qualities
            ]
        self._models = [model.eval().to(self._device) for model in models]
        for model in models:
            model.update()
        kernels = (
            torch.__version__,
            torch.backends.cpu.get_cpu_capability(),
            torch.get_num_threads(),
        )
        self.identity = weights_digest(torch.nn.ModuleList(models), kernels, self._device.type)

    @torch.inference_mode()
    def compress(self, image: Image.Image, quality: float) -> bytes:
        padding = (0, -image.width % self._MULTIPLE, 0, -image.height % self._MULTIPLE)
        x = F.pad(to_tensor(image, self._device), padding, mode="replicate").contiguous()
        with full_precision(self._device):
            streams = [s[0] for s in self._models[round(quality) - 1].compress(x)["strings"]]
        return self._HEADER.pack(round(quality), *image.size, len(streams[0])) + b"".join(streams)

    @torch.inference_mode()
    def decompress(self, data: bytes) -> Image.Image:
        quality, width, height, length = self._HEADER.unpack_from(data)
        model, body = self._models[quality - 1], data[self._HEADER.size :]
        streams = [[part] for part in (body[:length], body[length:]) if part]
        per_block = self._MULTIPLE // model.downsampling_factor
        shape = [-(-side // self._MULTIPLE) * per_block for side in (height, width)]
        with full_precision(self._device):
            return to_image(model.decompress(streams, shape)["x_hat"][0, :, :height, :width])
