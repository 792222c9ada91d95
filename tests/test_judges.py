import importlib.util
from pathlib import Path

import numpy as np
import pytest
import tiny_models
import torch
import torchvision
from helpers import run_python
from PIL import Image

from machinecodec import MachineCodecError
from machinecodec.evaluation.evaluate import Plan, evaluate
from machinecodec.judges import create_judge
from machinecodec.judges.labels import match_labels
from machinecodec.judges.predictions import Detections, Segments
from machinecodec.pcmp.shifts import shift


def check_contract(judge, image):
    """Typed predictions that repeat, so that an unchanged picture has moved by 0."""
    judge.use_labels(["background", "person", "dog"][judge.tasks != ("segmentation",) :])
    first, again = (judge.predict([image])[0] for _ in range(2))
    assert shift(first, again, image.size) == pytest.approx(0, abs=1e-9)
    if isinstance(first, Detections):
        assert first.boxes.shape == (len(first.scores), 4)
        assert (np.diff(first.scores) <= 0).all()
        assert (first.labels < len(judge.labels)).all()
        assert len(first.masks) == len(first.scores) * ("instance-segmentation" in judge.tasks)
    else:
        assert len(first.logits) == len(judge.labels)
    if isinstance(first, Segments):
        assert first.label_map(image.size).shape == image.size[::-1]
    return first


@pytest.fixture
def check_end_to_end(small, coco, tmp_path, monkeypatch):
    """The contract, and a curve for each of the judge's tasks."""

    def check(judge):
        check_contract(judge, small)
        monkeypatch.setattr("machinecodec.evaluation.tasks.base.create_judge", lambda *_: judge)
        for task in judge.tasks:
            known = {"person", "dog"} & {*judge.labels}
            plan = Plan(task, coco.root / "val2017", ["jpeg"], labels=None if known else "none")
            (curve,) = evaluate(plan, tmp_path / task).values()
            assert curve.protocol["judge_identity"] == judge.identity
            scores = np.array([curve.results[metric] for metric in curve.metrics])
            assert scores.shape[1] == 8 and ((scores >= 0) & (scores <= 100 + 1e-9)).all()

    return check


@pytest.mark.parametrize(
    "kind", ["timm_classifier", "detector", "segmenter", "grounding_dino", "clipseg"]
)
def test_untrained_architectures_load_from_a_folder(kind, tmp_path, check_end_to_end):
    check_end_to_end(create_judge(getattr(tiny_models, kind)(tmp_path / "judge"), "cpu"))


@pytest.mark.parametrize(
    "name",
    ["resnet18", "fasterrcnn_resnet50_fpn_v2", "maskrcnn_resnet50_fpn_v2", "deeplabv3_resnet50"],
)
def test_torchvisions_models_load_from_its_cache(name, tmp_path, check_end_to_end, monkeypatch):
    weights = torchvision.models.get_model_weights(name).DEFAULT
    options = {"weights_backbone": None, "aux_loss": True} if "deeplab" in name else {}
    torch.manual_seed(0)
    model = torchvision.models.get_model(
        name, num_classes=len(weights.meta["categories"]), **options
    )
    (tmp_path / "hub/checkpoints").mkdir(parents=True)
    torch.save(model.state_dict(), file := tmp_path / "hub/checkpoints" / Path(weights.url).name)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    judge = create_judge(f"torchvision:{name}@64", "cpu")
    file.unlink()
    if "rcnn" in name:  # fewer proposals, for a quick test
        judge.model.rpn._post_nms_top_n["testing"] = judge.model.roi_heads.detections_per_img = 5
    check_end_to_end(judge)


@pytest.mark.parametrize("name", ["yolov8n.yaml", "yolov8n-seg.yaml"])
def test_yolo_runs_without_reporting_or_patching(name, check_end_to_end, tmp_path, monkeypatch):
    if importlib.util.find_spec("ultralytics") is None:
        pytest.skip("needs the ultralytics extra")
    monkeypatch.setenv("YOLO_CONFIG_DIR", str(tmp_path))
    before = (Image.open, torch.save, torch.get_num_threads())
    check_end_to_end(create_judge(f"ultralytics:{name}@64", "cpu"))
    from ultralytics.utils.events import events

    assert not events.enabled
    assert (Image.open, torch.save, torch.get_num_threads()) == before


def test_changed_weights_change_the_identity(tmp_path):
    judges = [
        create_judge(tiny_models.timm_classifier(tmp_path, seed), "cpu") for seed in (0, 0, 1)
    ]
    assert judges[0].identity == judges[1].identity != judges[2].identity


@pytest.mark.parametrize("name", ["resnet50", "vit-b16", "convnext-t"])
def test_real_classifiers_see_a_uniform(pretrained, photo, name):
    judge = pretrained(create_judge, name)
    assert judge.labels[check_contract(judge, photo).logits.argmax()] == "military uniform"


def test_real_clip_takes_any_classes(pretrained, photo):
    judge = pretrained(create_judge, "clip")
    found = check_contract(judge, photo)
    assert judge.labels[found.logits.argmax()] == "person"


def test_real_detr_finds_a_person(pretrained, photo):
    judge = pretrained(create_judge, "detr@320")
    found = check_contract(judge, photo)
    left, top, right, bottom = found.boxes[0]
    assert judge.labels[found.labels[0]] == "person"
    assert left < 100 and top < 100 and right > 400 and bottom > 550


def test_the_shipped_segmenter_finds_a_person(pretrained, photo):
    judge = pretrained(create_judge, "dinov2-seg")
    labels = check_contract(judge, photo).label_map(photo.size)
    assert [judge.labels[labels[y, x]] for x, y in ((260, 220), (490, 60))] == [
        "person",
        "background",
    ]


def test_a_real_vlm_answers_alike_with_and_without_the_shared_start(pretrained, photo):
    judge = pretrained(create_judge, "smolvlm")
    questions = [
        ("Is there a person in the image?\nAnswer yes or no.", ("Yes", "No")),
        ("Is there a large grey elephant in the image?\nAnswer yes or no.", ("Yes", "No")),
        (
            "What is in the image?\nA. a train\nB. a person\nAnswer with the option's letter only.",
            ("A", "B"),
        ),
    ]
    assert judge.answer(photo, questions) == [0, 1, 1]
    assert judge.answer(photo, questions[1:2]) == [1]


def test_a_model_that_cannot_be_had_is_named(tmp_path):
    script = """
from machinecodec import ModelError
from machinecodec.judges import create_judge
try:
    create_judge("resnet50")
except ModelError as error:
    print(error)
"""
    message = run_python("-c", script, env={"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)})
    assert "resnet50.a1_in1k" in message and "local-dir" in message
    with pytest.raises(MachineCodecError, match="convnext-t"):
        create_judge("convnext")


def test_voc_names_match_cocos():
    assert match_labels(
        ["dining table", "TV", "couch", "N/A"], ["sofa", "tvmonitor", "diningtable"]
    ) == [2, 1, 0, -1]
