"""Each task's score, on annotations as they are distributed."""

import base64
import io
import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image
from pycocotools import mask as rle
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from machinecodec import MachineCodecError
from machinecodec.evaluation.datasets.coco import outline_as_rle
from machinecodec.evaluation.tasks import create_task
from machinecodec.evaluation.tasks.segmentation import _runs, true_classes
from machinecodec.judges.predictions import Detections

SIZE = (64, 48)
JUDGE = SimpleNamespace(labels=["background", "person", "dog"])
XML = """<annotation><size><width>64</width><height>48</height></size>{}</annotation>"""
BOX = "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>"


def score(task, answers, judge=JUDGE, weights=None):
    tallies = [task.tally(judge, s, a, [a])[0] for s, a in zip(task.samples, answers, strict=True)]
    found = task.score(judge, tallies, np.array([weights or [1.0] * len(tallies)]))
    return {key: pytest.approx(values[0]) for key, values in found.items()}


def detections(rows, masks=None):
    """From rows of left, top, width, height, score and label."""
    table = torch.tensor(rows, dtype=torch.float32).view(-1, 6)
    corners = torch.cat([table[:, :2], table[:, :2] + table[:, 2:4]], 1)
    return vars(Detections.best(corners, table[:, 4], table[:, 5], masks)) | {
        "size": np.array(SIZE)
    }


@pytest.fixture
def voc(tmp_path_factory):
    root = tmp_path_factory.mktemp("voc") / "VOCdevkit" / "VOC2007"
    for folder in ("JPEGImages", "Annotations", "SegmentationClass"):
        (root / folder).mkdir(parents=True)
    Image.new("RGB", SIZE).save(root / "JPEGImages/a.jpg")
    part = f"<part><name>hand</name>{BOX.format(1, 1, 2, 2)}</part>"
    things = f"<object>{part}<name>person</name>{BOX.format(1, 1, 10, 10)}</object>"
    things += (
        f"<object><name>person</name><difficult>1</difficult>{BOX.format(31, 31, 40, 40)}</object>"
    )
    (root / "Annotations/a.xml").write_text(XML.format(things))
    mask = np.zeros(SIZE[::-1], np.uint8)
    mask[:10], mask[10:12] = 15, 255
    Image.fromarray(mask).save(root / "SegmentationClass/a.png")
    return root


@pytest.mark.parametrize("name", ["detection", "instance-segmentation"])
def test_ap_is_100_on_the_truth_and_0_on_nothing(coco, name):
    task, answers = create_task(name, coco.root / "val2017"), []
    for sample in task.samples:
        masks = [rle.decode(outline_as_rle(thing.outline, SIZE)) for thing in sample.truth]
        rows = [(*thing.box, 0.9, thing.label + 1) for thing in sample.truth]
        answers.append(detections(rows, torch.tensor(np.array(masks)) > 0))
    assert score(task, answers) == {"ap": 100, "ap50": 100}
    assert score(task, [detections([])] * 6) == {"ap": 0, "ap50": 0}


@pytest.mark.parametrize("seed", range(4))
def test_ap_is_that_of_pycocotools_also_on_a_resample(coco, seed):
    random, task = np.random.default_rng(seed), create_task("detection", coco.root)
    rows = [
        [
            (*(np.array(box) + random.integers(-2, 3, 4)).tolist(), random.random(), label + 1)
            for box, label in [(t.box, t.label) for t in sample.truth] * 2 + [((5, 5, 9, 9), 0)]
        ]
        for sample in task.samples
    ]
    weights = [1] * 6 if seed == 0 else random.integers(0, 3, 6).tolist()
    drawn, results = coco.document | {"images": [], "annotations": []}, []
    for key, i in enumerate(np.repeat(range(6), weights)):
        drawn["images"].append({"id": key})
        for row in coco.document["annotations"]:
            if row["image_id"] == i:
                drawn["annotations"].append(
                    row | {"image_id": key, "id": len(drawn["annotations"]) + 1}
                )
        results += [
            {"image_id": key, "bbox": list(r[:4]), "score": r[4], "category_id": (1, 18)[r[5] - 1]}
            for r in rows[i]
        ]
    truth = COCO()
    truth.dataset = drawn
    truth.createIndex()
    theirs = COCOeval(truth, truth.loadRes(results), "bbox")
    for stage in (theirs.evaluate, theirs.accumulate, theirs.summarize):
        stage()
    found = score(task, list(map(detections, rows)), weights=weights)
    assert found == {"ap": 100 * theirs.stats[0], "ap50": 100 * theirs.stats[1]}


def test_a_difficult_object_is_neither_missed_nor_a_false_alarm(voc):
    task = create_task("detection", voc.parent)
    easy, difficult, wrong = (0, 0, 10, 10, 0.5, 1), (30, 30, 10, 10, 0.9, 1), (50, 0, 9, 9, 0.9, 1)
    for rows, ap in (([easy], 100), ([easy, difficult], 100), ([easy, wrong], 50), ([], 0)):
        assert score(task, [detections(rows)]) == {"ap": ap, "ap50": ap}


def test_miou(coco, voc):
    task = create_task("segmentation", coco.root)
    assert score(task, [_runs(true_classes(sample)) for sample in task.samples]) == {"miou": 100}
    task = create_task("segmentation", voc)
    labels = np.zeros(SIZE[::-1], np.int16)
    assert score(task, [_runs(labels + 2)]) == {"miou": 0}
    labels[:11] = 1  # reaches into the void, which does not count
    assert score(task, [_runs(labels)]) == {"miou": 100}
    labels[:5] = 0
    assert score(task, [_runs(labels)]) == {"miou": 50 * (5 / 10 + 36 / 41)}


def test_classes_come_from_the_wnid(tmp_path):
    for wnid in ("n01443537", "n15075141"):
        (tmp_path / "val" / wnid).mkdir(parents=True)
        Image.new("RGB", (500, 375)).save(tmp_path / "val" / wnid / "a.JPEG")
    task, judge = create_task("classification", tmp_path), SimpleNamespace(labels=range(1000))
    assert task.picture(task.samples[0]).size == (224, 224)
    for said, top1 in (([[1], [999]], 100), ([[0], [1]], 0), ([[], []], 0)):
        assert score(task, [{"labels": np.array(own, int)} for own in said], judge) == {
            "top1": top1
        }


def test_popes_f1_has_yes_as_positive(tmp_path):
    (tmp_path / "val2014").mkdir()
    Image.new("RGB", SIZE).save(tmp_path / "val2014/a.jpg")
    rows = [
        {"image": "a.jpg", "text": f"{i}?", "label": v} for i, v in enumerate(["yes", "no", "no"])
    ]
    (tmp_path / "pope.json").write_text("\n".join(map(json.dumps, rows)))
    task = create_task("vqa", tmp_path)
    for chosen, f1, right in (
        ([0, 1, 1], 100, 3),
        ([0, 0, 0], 50, 1),
        ([1, 1, 1], 0, 2),
        ([-1] * 3, 0, 0),
    ):
        assert score(task, [{"chosen": np.array(chosen)}]) == {
            "f1": f1,
            "accuracy": 100 * right / 3,
        }


def test_vlmevalkits_rows_may_share_a_picture(tmp_path, small):
    small.save(buffer := io.BytesIO(), "JPEG")
    picture = base64.b64encode(buffer.getvalue()).decode()
    lines = [
        "index\timage\tquestion\tanswer\tA\tB\tC",
        '7\t9.0\t"a\n""b""?"\tB\tx\tNone\t',
        f"9\t{picture}\tc?\tC\tx\ty\tz",
    ]
    (tmp_path / "seed.tsv").write_text("\n".join(lines))
    task = create_task("vqa", tmp_path / "seed.tsv")
    assert task.samples[0].truth[0].prompt.startswith('a\n"b"?\nA. x\nB. None\nAnswer')
    assert score(task, [{"chosen": np.array([1, 2])}]) == {"accuracy": 100}


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda d: d["images"][2].update(file_name="gone.jpg"), "gone.jpg"),
        (lambda d: d["images"][2].update(width=65), "annotated as 65x48"),
        (lambda d: d["images"][2].update(id=1), "share an id"),
        (lambda d: d["annotations"][3].pop("bbox"), "annotation 4: 'bbox' is missing"),
        (lambda d: d["annotations"][3].update(bbox=[1, 2]), "annotation 4"),
        (lambda d: d["annotations"][3].update(category_id=5), "category_id 5"),
        (lambda d: d["annotations"][3].update(segmentation=[]), "no segmentation"),
        (lambda d: d.pop("categories"), "'categories' is missing"),
    ],
)
def test_a_malformed_annotation_is_named(coco, damage, cause):
    damage(coco.document)
    coco.path.write_text(json.dumps(coco.document))
    with pytest.raises(MachineCodecError, match=cause):
        create_task("segmentation", coco.root)
