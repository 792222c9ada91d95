"""Judges that are told their classes in words: Grounding DINO and CLIPSeg."""

from typing import Any

import torch
from PIL import Image
from torchvision.ops import box_convert

from ..errors import MachineCodecError
from .base import Predictor
from .labels import BACKGROUND, coco_names, match_labels
from .predictions import MAX_DETECTIONS, Detections, Segments


class GroundingDino(Predictor[Detections]):
    """One prompt lists every class. A class's score is the mean over its own tokens."""

    tasks = ("detection",)
    open_vocabulary = True

    def __init__(self, model: Any, processor: Any, side: int | None) -> None:
        super().__init__(model, side)
        self._processor, self.labels = processor, coco_names()
        self._size = (
            {"size": {"shortest_edge": side, "longest_edge": side * 1333 // 800}} if side else {}
        )

    def predict_batch(self, images: list[Image.Image]) -> list[Detections]:
        prompt, spans = "", []
        for label in self.labels:
            spans.append((len(prompt), len(prompt) + len(label.lower())))
            prompt += f"{label.lower()}. "
        text = self._processor.tokenizer(
            [prompt.strip()] * len(images), return_offsets_mapping=True, return_tensors="pt"
        )
        starts, ends = text.pop("offset_mapping")[0].T
        if len(starts) > self.model.config.max_text_len:
            raise MachineCodecError(
                f"{self.name} cannot be told {len(self.labels)} classes at once"
            )
        own = torch.stack([(starts >= a) & (ends <= b) & (ends > starts) for a, b in spans]).float()
        pixels = self._processor.image_processor(images, return_tensors="pt", **self._size)
        out = self.model(**text.to(self.device), **pixels.to(self.device))
        shares = out.logits[..., : len(starts)].float().sigmoid().cpu()
        found = []
        for scores, boxes in zip(shares @ (own / own.sum(1, True)).T, out.pred_boxes, strict=True):
            best, places = scores.flatten().topk(min(MAX_DETECTIONS, scores.numel()))
            corners = box_convert(boxes.float().cpu(), "cxcywh", "xyxy") * torch.tensor(
                images[0].size * 2
            )
            found.append(Detections.best(corners[places // len(own)], best, places % len(own)))
        return found


class ClipSeg(Predictor[Segments]):
    """Each class gets a mask of its own. A pixel is background where no mask reaches one half."""

    tasks = ("segmentation",)
    open_vocabulary = True

    def __init__(self, model: Any, processor: Any, side: int | None) -> None:
        super().__init__(model, side)
        self._processor, self.labels = processor, [BACKGROUND, *coco_names()]
        self._size = {"size": {"height": side, "width": side}} if side else {}
        self._prompts: dict[tuple[str, ...], torch.Tensor] = {}

    def _embeddings(self) -> torch.Tensor:
        if (key := tuple(self.labels)) not in self._prompts:
            texts = [f"a photo of a {label}." for label in key]
            tokens = self._processor.tokenizer(texts, padding=True, return_tensors="pt")
            self._prompts[key] = self.model.get_conditional_embeddings(
                len(key), **tokens.to(self.device)
            )
        return self._prompts[key]

    def predict_batch(self, images: list[Image.Image]) -> list[Segments]:
        prompts, found = self._embeddings(), []
        background = torch.tensor(match_labels(self.labels, [BACKGROUND])) == 0
        for image in images:
            pixels = self._processor.image_processor(image, return_tensors="pt", **self._size)
            # The picture is encoded once; only the small decoder runs for each class.
            hidden = self.model.clip.vision_model(
                **pixels.to(self.device), output_hidden_states=True, interpolate_pos_encoding=True
            ).hidden_states
            layers = [hidden[i + 1].expand(len(prompts), -1, -1) for i in self.model.extract_layers]
            logits = self.model.decoder(layers, prompts).logits.float().cpu()
            found.append(Segments(logits.masked_fill(background[:, None, None], 0)))
        return found
