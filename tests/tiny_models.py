"""Small untrained models, saved as users save theirs, so that the real loading code runs."""

import timm
import torch
import transformers as hf
from tokenizers import Tokenizer, models, pre_tokenizers, processors

SMALL = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 32,
}
LABELS = {"id2label": {0: "background", 1: "person", 2: "dog"}}


def timm_classifier(folder, seed=0):
    torch.manual_seed(seed)
    model = timm.create_model("test_resnet", num_classes=1000)
    with torch.no_grad():  # batch statistics, without which every picture gives the same logits
        for _ in range(20):
            model(torch.randn(4, 3, 8, 8).repeat_interleave(8, 2).repeat_interleave(8, 3))
    timm.models._hub.save_for_hf(model, folder, safe_serialization=True)
    return f"timm:local-dir:{folder}"


def _saved(folder, model, processor):
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return f"hf:{folder}"


def _tokenizer(kind=hf.PreTrainedTokenizerFast):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", ".", "person", "dog", "a", "photo", "of"]
    inner = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, "[UNK]"))
    inner.pre_tokenizer = pre_tokenizers.Whitespace()
    inner.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    return kind(tokenizer_object=inner, pad_token="[PAD]", unk_token="[UNK]")


def detector(folder):
    torch.manual_seed(0)
    config = hf.YolosConfig(
        **SMALL, **LABELS, image_size=[64, 64], num_detection_tokens=8, initializer_range=0.3
    )
    size = {"shortest_edge": 64, "longest_edge": 128}
    return _saved(folder, hf.YolosForObjectDetection(config), hf.YolosImageProcessor(size=size))


def segmenter(folder):
    torch.manual_seed(0)
    sizes = {"depths": [1] * 4, "hidden_sizes": [8] * 4, "num_attention_heads": [1] * 4}
    config = hf.SegformerConfig(**sizes, **LABELS, decoder_hidden_size=16, initializer_range=0.3)
    processor = hf.SegformerImageProcessor(size={"height": 64, "width": 64})
    return _saved(folder, hf.SegformerForSemanticSegmentation(config), processor)


def grounding_dino(folder):
    swin = hf.SwinConfig(embed_dim=16, depths=[1] * 4, num_heads=[1] * 4, out_indices=[2, 3, 4])
    layers = {
        "encoder_layers": 1,
        "decoder_layers": 2,
        "encoder_ffn_dim": 32,
        "decoder_ffn_dim": 32,
    }
    config = hf.GroundingDinoConfig(
        backbone_config=swin,
        text_config=SMALL | {"model_type": "bert"},
        d_model=32,
        num_queries=10,
        **layers,
    )
    pictures = hf.GroundingDinoImageProcessor(size={"shortest_edge": 128, "longest_edge": 256})
    processor = hf.GroundingDinoProcessor(pictures, _tokenizer())
    return _saved(folder, hf.GroundingDinoForObjectDetection(config), processor)


def clipseg(folder):
    config = hf.CLIPSegConfig(
        text_config=SMALL,
        vision_config=SMALL | {"image_size": 64, "patch_size": 16},
        extract_layers=[0, 1],
        projection_dim=16,
        reduce_dim=16,
        decoder_intermediate_size=16,
    )
    processor = hf.CLIPSegProcessor(
        hf.ViTImageProcessor(size={"height": 96, "width": 96}), _tokenizer()
    )
    return _saved(folder, hf.CLIPSegForImageSegmentation(config), processor)
