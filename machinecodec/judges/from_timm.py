"""timm's classifiers."""

from ..hub import loading
from .classifier import Classifier


def load(name: str, side: int | None) -> Classifier:
    with loading(f"timm's {name}", "name its folder: timm:local-dir:FOLDER"):
        import timm

        model = timm.create_model(name, pretrained=True)
        config = timm.data.resolve_model_data_config(model)
    labels = model.pretrained_cfg.get("label_names")
    if labels is None and (subset := timm.data.infer_imagenet_subset(model)):
        known = timm.data.ImageNetInfo(subset)
        labels = [known.index_to_description(i).split(",")[0] for i in range(model.num_classes)]
    labels = labels or [str(index) for index in range(model.num_classes)]
    return Classifier(
        model, labels, side or config["input_size"][-1], (config["mean"], config["std"])
    )
