import csv
import itertools

import pytest
import torch
from helpers import run_on_two_ranks
from PIL import Image

import machinecodec
from machinecodec.checkpoints.store import Checkpoint, read_card
from machinecodec.codecs.training import crops, optimizer, soap, trainer
from machinecodec.codecs.training.objective import shifted_alike
from machinecodec.codecs.training.soap import Soap
from machinecodec.distortions.pixel import MSE

QUICK = ("--crop", 64, "--batch-size", 2)


def rows(path):
    with path.open() as file:
        return [{k: float(v) for k, v in row.items()} for row in csv.DictReader(file)]


def card(run):
    return read_card(run / "model.safetensors", "codec")


def test_training_from_scratch_learns_and_exports(cli, pictures, small, tmp_path, monkeypatch):
    monkeypatch.setattr(optimizer, "WARM_UP_STEPS", 5)
    options = ("--distortion", "mse", "--init", "none", "--steps", 24, "--validate-every", 6)
    cli("train-codec", pictures, "-o", tmp_path, *options, *QUICK)
    assert [row["step"] for row in rows(tmp_path / "training.csv")] == [20, 24]
    middle = [row for row in rows(tmp_path / "validation.csv") if row["quality"] == 3]
    assert [row["step"] for row in middle] == [6, 12, 18, 24]
    losses = [row["bpp"] + 0.004 * row["distortion"] for row in middle]
    assert losses[-1] < losses[0]
    codec = machinecodec.load_codec(tmp_path)
    assert codec.decompress(codec.compress(small)).size == small.size


def test_a_killed_and_resumed_run_ends_like_an_unbroken_one(cli, pictures, tmp_path, monkeypatch):
    monkeypatch.setattr(soap, "BASIS_EVERY", 4)
    command = ("train-codec", pictures, "--distortion", "mse", "--steps", 10, *QUICK, "-o")
    cli(*command, tmp_path / "unbroken")

    update = trainer.Optimizer.update

    def die_at_step_6(self, step, used):
        if step == 6:
            raise KeyboardInterrupt
        return update(self, step, used)

    with monkeypatch.context() as patch:
        patch.setattr(trainer, "SAVE_EVERY_SECONDS", 0)
        patch.setattr(trainer.Optimizer, "update", die_at_step_6)
        cli(*command, tmp_path / "broken", status=130)
    assert "--resume" in cli.fails(*command, tmp_path / "broken")
    assert "seed 0, not 1" in cli.fails(*command, tmp_path / "broken", "--resume", "--seed", 1)
    cli(*command, tmp_path / "broken", "--resume")
    assert card(tmp_path / "broken").fingerprint == card(tmp_path / "unbroken").fingerprint


def test_the_seed_changes_the_result(cli, pictures, tmp_path):
    for seed in "01":
        options = ("--distortion=mse", "--steps=1", "--seed", seed, *QUICK)
        cli("train-codec", pictures, "-o", tmp_path / seed, *options)
    assert card(tmp_path / "0").fingerprint != card(tmp_path / "1").fingerprint


def test_one_lambda_gives_one_rate_within_a_time_budget(cli, pictures, tmp_path):
    options = ("--distortion", "mse", "--lambda", 0.03, "--minutes", 0.01)
    cli("train-codec", pictures, "-o", tmp_path, *options, *QUICK)
    assert card(tmp_path).qualities == (5, 5)
    *earlier, leg = card(tmp_path).history
    assert earlier  # those of lite-mse
    assert (leg["lambdas"], leg["pictures"]) == ([0.03, 0.03], 6)


def test_bad_steps_are_skipped_and_a_streak_stops_the_run(cli, pictures, tmp_path, monkeypatch):
    calls = itertools.count()

    class Failing(MSE):
        def compare(self, reference, distorted):
            return super().compare(reference, distorted) * (torch.nan if next(calls) else 1)

    machinecodec.register_distortion("failing", Failing)
    monkeypatch.setattr(trainer, "MAX_BAD_STREAK", 3)
    command = ("train-codec", pictures, "-o", tmp_path, "--distortion", "failing", *QUICK)
    assert "3 steps in a row" in cli(*command, status=1).err
    state = torch.load(tmp_path / "state.pt")
    assert state["record"]["skipped"] == 3
    assert all(tensor.isfinite().all() for tensor in state["model"].values())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--distortion ms-ssim --crop 160", "at least 161"),
        ("--distortion mse --zoom 0.5", "at least 1"),
        ("--distortion mse --crop 100", "multiple of 16"),
        ("--distortion psnr", "unknown distortion"),
        ("--distortion mse --lambda 2:1", "a low and a high"),
        ("--distortion mse --steps 0", "above 0"),
        ("--distortion mse --init lite-mse --arch mlicpp-2024", "is a lite"),
    ],
)
def test_mistakes_are_named_before_training(cli, pictures, tmp_path, options, cause):
    assert cause in cli.fails("train-codec", pictures, "-o", tmp_path / "run", *options.split())
    assert not (tmp_path / "run").exists()


def test_the_paper_size_trains_from_scratch(tmp_path, pictures, monkeypatch):
    monkeypatch.setattr(trainer.Trainer, "_save", lambda self: None)  # a gigabyte
    settings = trainer.Settings(
        (str(pictures),), "mse", "mlicpp-2024", steps=1, crop=64, batch_size=1
    )
    path = trainer.train_codec(settings, tmp_path)
    checkpoint = Checkpoint.read(path, "codec")
    path.unlink()
    assert (checkpoint.card.architecture, checkpoint.card.qualities) == ("mlicpp-2024", (1, 5))
    assert checkpoint.tensors["network.prior.rate.hyper_shift.knots"].any()  # zero at the start


def test_two_ranks_train_one_model(pictures, tmp_path):
    run_on_two_ranks(
        "train-codec", pictures, "-o", tmp_path, "--distortion=mse", "--steps=3", *QUICK
    )
    assert (card(tmp_path).history[-1]["processes"], card(tmp_path).history[-1]["steps"]) == (2, 3)


def test_small_and_damaged_pictures_do_not_stop_training(small, tmp_path, caplog):
    small.resize((5, 9)).save(tmp_path / "tiny.png")
    (tmp_path / "bad.png").write_text("no")
    source = crops.Crops(sorted(tmp_path.iterdir()), [32], 8, seed=0, zoom=2)
    assert source.batch(0).shape == (8, 32, 32, 3)
    assert torch.equal(source.batch(3), source.batch(3))
    assert caplog.text.count("bad.png") == 1


@pytest.mark.parametrize("zoom", [1, 2])
def test_crops_are_zoomed_both_ways_within_the_factor(zoom, tmp_path):
    Image.linear_gradient("L").save(tmp_path / "ramp.png")  # one level for each row
    batch = crops.Crops([tmp_path / "ramp.png"], [32], 200, seed=0, zoom=zoom).batch(0).flatten(1)
    slopes = (batch.amax(1) - batch.amin(1)) / 31
    assert (slopes.min(), slopes.median(), slopes.max()) == pytest.approx((1 / zoom, 1, zoom), 0.1)


def test_soap_beats_adam_on_an_ill_conditioned_problem(monkeypatch):
    monkeypatch.setattr(soap, "WEIGHT_DECAY", 0)

    def final_loss(optimizer_type):
        torch.manual_seed(0)
        mixing = torch.linalg.qr(torch.randn(16, 16)).Q * torch.logspace(0, -2, 16)
        target, weight = torch.randn(8, 16), torch.zeros(8, 16, requires_grad=True)
        optimizer = optimizer_type([weight], lr=0.05)
        for _ in range(200):
            optimizer.zero_grad()
            (loss := ((weight - target) @ mixing).square().sum()).backward()
            optimizer.step()
        return loss.item()

    assert final_loss(Soap) < final_loss(torch.optim.Adam) / 2


def test_soap_moves_no_farther_than_its_rate_allows():
    """Also when each gradient lies along a new axis, so that every turn of the basis is sharp."""
    torch.manual_seed(0)
    weight = torch.zeros(32, 32, requires_grad=True)
    optimizer = Soap([weight], lr=1.0)
    for step in range(30):
        before, weight.grad = weight.detach().clone(), torch.zeros(32, 32)
        weight.grad[: step % 4 + 1, step] = torch.randn(step % 4 + 1) * 10.0 ** -(step % 5 * 2)
        optimizer.step()
        assert (weight - (1 - soap.WEIGHT_DECAY) * before).square().mean() <= 1.001


def test_both_pictures_are_shifted_alike_over_the_whole_grid():
    torch.manual_seed(0)
    x = torch.arange(32.0 * 32).view(1, 1, 32, 32).requires_grad_()
    places = set()
    for _ in range(200):
        reference, distorted = shifted_alike(x, x + 1, 4)
        assert torch.equal(reference + 1, distorted)
        assert reference.shape == x.shape
        places.add(divmod(int(reference[0, 0, 16, 16]), 32))
        distorted.sum().backward()
    assert places == set(itertools.product(range(14, 19), repeat=2))
    assert (x.grad > 0).all()
