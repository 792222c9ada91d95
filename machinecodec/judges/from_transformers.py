"""transformers' classifiers, detectors and segmenters. The model's config says which it is."""

from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..errors import ModelError
from ..hub import loading
from ..tensors import channels_last
from .base import Judge, Predictor
from .classifier import Classifier
from .predictions import Detections, Segments
from .prompted import ClipSeg, GroundingDino
from .vision_language import VisionLanguage


def _labels(model: Any) -> list[str]:
    names = model.config.id2label
    return [names.get(index, "N/A").split(",")[0] for index in range(max(names) + 1)]


class _Classifier(Classifier):
    def __init__(self, model: Any, processor: Any, side: int | None) -> None:
        size = dict(
            processor.crop_size if getattr(processor, "do_center_crop", False) else processor.size
        )
        side = side or size.get("height") or size["shortest_edge"]
        colours = (processor.image_mean, processor.image_std)
        plain = ((0.0,) * 3, (1.0,) * 3)
        super().__init__(model, _labels(model), side, colours if processor.do_normalize else plain)
        self._bgr = bool(getattr(processor, "do_flip_channel_order", False))

    def logits(self, x: Tensor) -> Tensor:
        return self.model(pixel_values=x.flip(1) if self._bgr else x).logits


class _Processed(Judge):
    """Preprocessing is left to the model's image processor."""

    def __init__(self, model: Any, processor: Any, side: int | None) -> None:
        if side and dict(processor.size).get("shortest_edge"):
            processor.size = type(processor.size)(
                shortest_edge=side, longest_edge=side * 1333 // 800
            )
        elif side:
            processor.size = type(processor.size)(height=side, width=side)
        super().__init__(model, sorted(dict(processor.size).items()))
        self.labels, self._processor = _labels(model), processor

    def outputs(self, images: list[Image.Image], **options: Any) -> Any:
        inputs = self._processor(
            images=list(map(np.array, images)),
            return_tensors="pt",
            input_data_format="channels_last",
            **options,
        )
        return self.model(**inputs.to(self.device))


class _Detector(_Processed, Predictor[Detections]):
    tasks = ("detection",)

    def __init__(self, model: Any, processor: Any, side: int | None) -> None:
        super().__init__(model, processor, side)
        channels_last(model)

    def predict_batch(self, images: list[Image.Image]) -> list[Detections]:
        outputs = self.outputs(images)
        outputs.pred_boxes = outputs.pred_boxes.float()
        results = self._processor.post_process_object_detection(
            outputs, threshold=0.0, target_sizes=[image.size[::-1] for image in images]
        )
        return [Detections.best(out["boxes"], out["scores"], out["labels"]) for out in results]


class _Segmenter(_Processed, Predictor[Segments]):
    tasks = ("segmentation",)

    def predict_batch(self, images: list[Image.Image]) -> list[Segments]:
        # A centre crop would no longer line up with the picture's mask.
        whole = (
            {"do_center_crop": False} if getattr(self._processor, "do_center_crop", False) else {}
        )
        outputs = self.outputs(images, **whole)
        if "masks_queries_logits" in outputs:  # MaskFormer's kind: masks, each with a class
            classes = outputs.class_queries_logits.softmax(-1)[..., :-1]
            shares = torch.einsum("bqc,bqhw->bchw", classes, outputs.masks_queries_logits.sigmoid())
            return [Segments(logits) for logits in shares.float().clamp_min(1e-9).log().cpu()]
        return [Segments(logits) for logits in outputs.logits.float().cpu()]


# The end of an architecture's class name: the auto class that loads it, and its adapter.
_KINDS: dict[str, tuple[str, Any]] = {
    "GroundingDinoForObjectDetection": ("AutoModelForZeroShotObjectDetection", GroundingDino),
    "CLIPSegForImageSegmentation": ("CLIPSegForImageSegmentation", ClipSeg),
    "ForImageClassification": ("AutoModelForImageClassification", _Classifier),
    "ForImageClassificationWithTeacher": ("AutoModelForImageClassification", _Classifier),
    "ForObjectDetection": ("AutoModelForObjectDetection", _Detector),
    "ForSemanticSegmentation": ("AutoModelForSemanticSegmentation", _Segmenter),
    "FormerForUniversalSegmentation": ("AutoModelForUniversalSegmentation", _Segmenter),
    "MaskFormerForInstanceSegmentation": ("AutoModelForUniversalSegmentation", _Segmenter),
    "ForConditionalGeneration": ("AutoModelForImageTextToText", VisionLanguage),
}


def load(name: str, side: int | None) -> Judge:
    with loading(name, "name its folder: hf:FOLDER"):
        import transformers

        transformers.logging.disable_progress_bar()
        transformers.logging.set_verbosity_error()  # its report of the weights is checked below
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        architecture = (config.architectures or [config.model_type])[0]
        if (ending := next((end for end in _KINDS if architecture.endswith(end)), None)) is None:
            raise ModelError(
                f"{name} is a {architecture}, not a classifier, detector, segmenter or "
                "vision-language model"
            )
        auto_class, adapter = _KINDS[ending]
        model, report = getattr(transformers, auto_class).from_pretrained(
            name, dtype=torch.float32, output_loading_info=True
        )
        if missing := sorted(report["missing_keys"]):
            raise ModelError(f"{name} lacks {len(missing)} weights, such as {missing[0]}")
        prompted = adapter in (GroundingDino, ClipSeg, VisionLanguage)
        processors = transformers.AutoProcessor if prompted else transformers.AutoImageProcessor
        return adapter(model, processors.from_pretrained(name), side)
