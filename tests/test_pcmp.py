import json
import shutil

import numpy as np
import pytest
import tiny_models
import torch
from helpers import psnr, run_on_two_ranks
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.io import savemat

import machinecodec
from machinecodec.distortions.clip_heads import Evidence, PaperHead, RichHead
from machinecodec.judges.base import Predictor
from machinecodec.judges.predictions import Detections
from machinecodec.pcmp import fit_head, fit_student
from machinecodec.pcmp.degradations import FILTERS, degrade
from machinecodec.pcmp.opinions import Columns, read_opinions
from machinecodec.pcmp.released import open_pcmp
from machinecodec.pcmp.shifts import shift
from machinecodec.pcmp.statistics import against_opinions, against_votes
from machinecodec.pcmp.votes import Reference

DEGRADATIONS = ["--degradation", "jpeg", "--degradation", "webp", "--degradation", "gaussian-noise"]


def boxes(*rows, masks=None):
    table = torch.tensor(rows, dtype=torch.float32).view(-1, 6)
    return Detections.best(table[:, :4], table[:, 4], table[:, 5], masks)


def scores_of(folder):
    return {path.name: json.loads(path.read_text()) for path in (folder / "scores").iterdir()}


@pytest.fixture(scope="module")
def voters(tmp_path_factory):
    kinds = (tiny_models.timm_classifier, tiny_models.detector, tiny_models.segmenter)
    return [word for kind in kinds for word in ("--voter", kind(tmp_path_factory.mktemp("voter")))]


@pytest.fixture(scope="module")
def built(references, voters, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pcmp")
    arguments = ["build-pcmp", str(references), "-o", str(folder), *voters, *DEGRADATIONS]
    assert machinecodec.cli.main(arguments) == 0
    return folder


@pytest.mark.parametrize("family", FILTERS)
def test_a_degradation_changes_the_picture_and_repeats(small, family):
    first, again = (degrade(small, family, FILTERS[family][1][-1], 1) for _ in range(2))
    assert first == again
    assert 0 < np.abs(np.asarray(first, int) - small).mean() < 30


def test_the_box_cost():
    dog, moved, cat = (0, 0, 10, 10, 0.8, 1), (0, 0, 10, 5, 0.9, 1), (0, 0, 10, 10, 0.8, 2)
    expected = {(dog,): 0, (moved,): 0.5, (): 1, (dog, cat): 1, (cat,): 2}
    for rows, cost in expected.items():
        assert shift(boxes(dog), boxes(*rows), (20, 20)) == pytest.approx(cost)
    assert shift(boxes(), boxes(), (20, 20)) == 0 < shift(boxes(), boxes(cat), (20, 20))
    whole, half = torch.ones(1, 20, 20) > 0, (torch.arange(20) < 10).expand(1, 20, 20)
    assert shift(boxes(dog, masks=whole), boxes(dog, masks=whole), (20, 20)) == 0
    assert shift(boxes(dog, masks=whole), boxes(dog, masks=half), (20, 20)) > 1 / 6


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), max_size=5))
def test_shares_are_antisymmetric_and_equal_scores_abstain(scores):
    reference = Reference("r", shifts={str(i): {"a": a, "b": b} for i, (a, b) in enumerate(scores)})
    forth, back = (reference.share(*order, reference.shifts) for order in ("ab", "ba"))
    if all(a == b for a, b in scores):
        assert forth is back is None
    else:
        assert forth == sum(a < b for a, b in scores) / sum(a != b for a, b in scores)
        assert forth + back == pytest.approx(1)


def test_pairs_are_within_half_a_decibel(built):
    votes = open_pcmp(built)
    gaps = [
        abs(r.psnr[p.first] - r.psnr[p.second]) for r in votes.references for p in votes.pairs(r)
    ]
    assert len(gaps) > 9 and max(gaps) <= 0.5
    assert sorted(votes.voters.values()) == ["classification", "detection", "segmentation"]


def test_adding_to_a_set_repeats_no_vote(cli, built, references, voters, tmp_path, monkeypatch):
    cli("build-pcmp", references, "-o", tmp_path, *voters[:2], *DEGRADATIONS[:4], "--limit", 2)
    shutil.rmtree(tmp_path / "pictures")
    before = scores_of(tmp_path)
    seen, predict = [], Predictor.predict
    monkeypatch.setattr(Predictor, "predict", lambda self, x: seen.extend(x) or predict(self, x))
    cli("build-pcmp", references, "-o", tmp_path, *voters[2:], *DEGRADATIONS[4:])

    def votes(scores):
        return {
            (name, voter, point): value
            for name, own in scores.items()
            for voter, points in own["shifts"].items()
            for point, value in points.items()
        }

    after = votes(scores_of(tmp_path))
    assert after == pytest.approx(votes(scores_of(built)), rel=0.01, abs=1e-7)
    assert len(seen) <= len(after) - len(votes(before)) + 9  # and each reference for each voter
    seen.clear()
    cli("build-pcmp", references, "-o", tmp_path, "--check")
    assert not seen


def test_two_ranks_build_the_same_set(built, references, voters, tmp_path):
    run_on_two_ranks("build-pcmp", references, "-o", tmp_path, *voters[:2], *DEGRADATIONS)
    for name, own in scores_of(tmp_path).items():
        assert own["shifts"][voters[1]] == pytest.approx(
            scores_of(built)[name]["shifts"][voters[1]], rel=0.01, abs=1e-7
        )
    assert len(scores_of(tmp_path)) == 3


def test_a_voter_with_other_weights_is_refused(cli, references, tmp_path):
    command = [
        "build-pcmp",
        references,
        "-o",
        tmp_path / "set",
        "--degradation",
        "lite-mse",
        "--limit",
        1,
    ]
    cli(*command, "--voter", tiny_models.timm_classifier(tmp_path / "voter"))
    tiny_models.timm_classifier(tmp_path / "voter", seed=1)
    assert "other weights" in cli.fails(*command)


def test_the_fit_recovers_the_head_that_cast_the_votes():
    torch.manual_seed(0)
    evidence = Evidence(
        torch.rand(200, 12, 1) / 2, torch.empty(0), torch.rand(200) / 5, torch.empty(0)
    )
    true = PaperHead().requires_grad_(False)
    true.load_state_dict(
        {"group_weight": torch.tensor([2.0, 0, -2]), "global_weight": torch.tensor(1.5)}
    )
    places = torch.randint(200, (1000, 2))
    shares = (20 * true(evidence)[places].diff()[:, 0]).sigmoid()
    fitted = fit_head._fit(PaperHead(), fit_head.Examples(true.terms(evidence), places, shares), 0)
    assert torch.allclose(fitted(evidence), true(evidence), atol=1e-3)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("kind", [PaperHead, RichHead])
def test_a_fit_to_a_few_unanimous_votes_stays_finite(kind, seed):
    torch.manual_seed(seed)
    shapes = ((12, 196), (12, 768), (), (196,))
    terms = kind().terms(Evidence(*(torch.rand(6, *shape) ** 3 / 4 for shape in shapes)))
    examples = fit_head.Examples(terms, torch.randperm(6).view(3, 2), torch.rand(3).round())
    fitted = fit_head._fit(kind(), examples, 1e-3)
    assert fitted.combine(terms).isfinite().all()
    assert examples.loss(fitted) < examples.loss(kind())


@pytest.mark.parametrize("kind", ["mlclipsim", "mlclipsim-rich"])
def test_a_trained_head_is_a_distortion(cli, built, tmp_path, clip_backbone, kind):
    head = cli("train-metric", built, "-o", tmp_path / "head", "--arch", kind).out.strip()
    rows = cli("evaluate-metric", built, "--metric", head, "--metric", "psnr", "--json").json()
    assert {"all", "family webp", "task classification"} <= {row["group"] for row in rows}
    assert all(0 <= row["accuracy"] <= 1 for row in rows[:2])
    x = torch.rand(1, 3, 64, 64, generator=torch.manual_seed(0))
    values = machinecodec.create_distortion(head)(x, torch.cat([x, x.flip(2)]))
    assert values[0] < 1e-6 < values[1]


def test_a_killed_students_fit_resumes(cli, built, pictures, tmp_path, clip_backbone, monkeypatch):
    monkeypatch.setattr(fit_student, "SAVE_EVERY", 2)
    monkeypatch.setattr(fit_student, "LESSONS_PER_STEP", 1)
    more = ["--images", pictures, "--limit", 1, "--degradation", "gaussian-noise"]
    command = ["train-metric", built, "--arch", "mlclipsim-fast", "--steps", 3, *more]
    cli(*command, "-o", tmp_path / "whole")
    cli(*command, "-o", tmp_path / "resumed")  # from the state of step 2
    assert len({path.read_bytes() for path in tmp_path.iterdir()}) == 1
    assert (
        "accuracy" in cli("evaluate-metric", built, "--metric", tmp_path / "whole.safetensors").out
    )


def test_the_authors_layout(cli, small, tmp_path):
    for point, sigma in (("ref", 0), ("mild", 0.5), ("harsh", 2)):
        (tmp_path / "images" / point).mkdir(parents=True)
        degrade(small, "gaussian-blur", sigma, 0).save(tmp_path / "images" / point / "7.png")
    row = {
        "image": "7",
        "p0": "harsh",
        "p1": "mild",
        "psnr": {"p0": 30, "p1": 30.2},
        "mean_vote": 0.25,
    }
    (tmp_path / "labels.json").write_text(json.dumps([row]))
    scores = {p: {"7": {"cls": {"resnet50_loss": v}}} for p, v in (("harsh", 0.1), ("mild", 0.2))}
    (tmp_path / "scores.json").write_text(json.dumps(scores))
    rows = cli("evaluate-metric", tmp_path, "--metric", "mse", "--split", "all", "--json").json()
    assert [(r["group"], r["accuracy"]) for r in rows[:2]] == [
        ("all", 1),
        ("task classification", 0),
    ]


def test_statistics_of_a_perfect_and_of_an_inverted_metric():
    lead = np.random.default_rng(0).normal(size=100)
    shares, groups = 1 / (1 + np.exp(-3 * lead)), np.arange(100) // 10
    for sign in (1, -1):
        found = against_votes(sign * lead, shares, groups)
        assert found["accuracy"] == found["accuracy_ci"][0] == (sign > 0)
        for own in (found, against_opinions(sign * lead, shares, groups)):
            assert [own[key] for key in ("srcc", "krcc", "plcc")] == pytest.approx([sign] * 3)
    assert against_votes(0 * lead, shares, groups)["accuracy"] == 0.5


def test_live_drops_originals_and_turns_its_scores(tmp_path):
    for name in ("jp2k/img1.bmp", "jp2k/img2.bmp", "wn/img1.bmp"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    savemat(tmp_path / "dmos.mat", {"dmos": [0, 30, 50], "orgs": [1, 0, 0]})
    savemat(
        tmp_path / "refnames_all.mat",
        {"refnames_all": np.array(["a.bmp", "a.bmp", "b.bmp"], object)},
    )
    found = [
        (o.reference.name, o.distorted.name, o.score, o.group)
        for o in read_opinions(tmp_path, Columns())
    ]
    assert found == [("a.bmp", "img2.bmp", -30, "jp2k"), ("b.bmp", "img1.bmp", -50, "wn")]


def test_tid2013(cli, shared_data):
    rows = cli("evaluate-metric", shared_data / "tid2013", "--metric", "psnr", "--json").json()
    assert rows[0]["pictures"] == 5
    opinions = read_opinions(shared_data / "tid2013", Columns())
    values = [psnr(Image.open(o.reference), Image.open(o.distorted)) for o in opinions]
    assert rows[0]["plcc"] == pytest.approx(
        np.corrcoef(values, [o.score for o in opinions])[0, 1], abs=1e-4
    )


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_table_with_named_columns(cli, small, tmp_path, delimiter):
    small.save(tmp_path / "ref.png")
    lines = ["\ufeffRef,Dist, DMOS"]
    for i in range(1, 5):
        degrade(small, "gaussian-blur", i, 0).save(tmp_path / f"{i}.png")
        lines.append(f"ref.png,{i}.png,{i}")
    (tmp_path / "t.csv").write_text("\r\n".join(lines).replace(",", delimiter) + "\r\n\r\n")
    columns = ["--reference-column", "ref", "--distorted-column", "dist", "--score-column", "DMOS"]
    command = ["evaluate-metric", tmp_path / "t.csv", "--metric", "mse"]
    assert cli(*command, *columns, "--lower-is-better", "--json").json()[0][
        "srcc"
    ] == pytest.approx(1)
    assert "no column named 'reference'" in cli.fails(*command)


def test_a_table_as_a_european_spreadsheet_saves_it(tmp_path):
    def scores(*cells):
        lines = ["sep=;", "Opinions, 2020;;", ";;", "reference;distorted;score"]
        (tmp_path / "t.csv").write_text("\n".join([*lines, *(f"a;b;{cell}" for cell in cells)]))
        return [opinion.score for opinion in read_opinions(tmp_path / "t.csv", Columns())]

    assert scores("4,25", "1,125", "3") == [4.25, 1.125, 3]
    for cell, cause in (("1,125", "thousands"), ("n/a", "line 6")):
        with pytest.raises(machinecodec.FormatError, match=cause):
            scores("3", cell)
