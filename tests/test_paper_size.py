"""The published MLIC++ variants, against the authors' implementation."""

import argparse
import os
import re

import numpy as np
import pytest
import torch
from helpers import levels_apart, run_python
from PIL import Image
from portability import OTHER_MACHINE
from published_weights import expected, published_state

import machinecodec
from machinecodec.checkpoints.pickled import read_state
from machinecodec.checkpoints.published import model_from_published
from machinecodec.codecs.mlic import transform
from machinecodec.codecs.mlic.checkerboard import Checkerboard
from machinecodec.tensors import to_image


@pytest.fixture(scope="module", params=[2023, 2024])
def year(request):
    return request.param


@pytest.fixture(scope="module")
def state(year):
    return published_state(year)


@pytest.fixture(scope="module")
def model(state):
    return model_from_published(state, "test").eval().double().requires_grad_(False)


def test_computes_what_the_authors_compute(model, year):
    want, got, passes = expected(year), {}, []
    network, second = model.network, model.network.prior.slices[2]
    watched = {
        "y": network.g_a,
        "z": network.h_a,
        "hyper": network.prior.h_s,
        "global_inter_context_2": second.from_done[0],
        "channel_context_2": second.from_done[1],
        "global_intra_context_2": second.intra,
        "local_context_2": second.local,
    }
    for name, module in watched.items():
        module.register_forward_hook(lambda _, __, out, name=name: got.update({name: out}))
    output = model(want["x"].double() / 255)

    def record(current):
        passes.append(current)
        return current.residuals(got["y"]).round()

    z_hat = (got["z"] - model.z_medians).round() + model.z_medians
    got["y_hat"] = network.prior.walk(z_hat, (4, 8), torch.tensor([3.0]), record)
    for name in ("scales", "means"):
        grids = [p.half.spread(getattr(p, name)) for p in passes]
        got[name] = torch.cat([a + b for a, b in zip(grids[::2], grids[1::2], strict=True)], -1)
    for name, value in got.items():
        reference = want[name].permute(0, 2, 3, 1).double()
        if name == "local_context_2":  # ours is computed only where it is used
            reference = Checkerboard(4, 8, "cpu").others.take(reference)
        torch.testing.assert_close(value, reference, atol=1e-5, rtol=0, msg=name)
    torch.testing.assert_close(output["x_hat"], want["x_hat"].double(), atol=1e-5, rtol=0)
    for name, mass in output["likelihoods"].items():
        assert -mass.log2().sum().item() == pytest.approx(want[f"bits_{name}"].item(), rel=1e-6)


def test_has_the_published_parameter_count(model, year):
    count = sum(p.numel() for name, p in model.named_parameters() if ".rate." not in name)
    assert count == {2023: 116_716_928, 2024: 83_501_408}[year]


def test_tiles_change_nothing(model, monkeypatch):
    monkeypatch.setattr(transform, "TILE_POSITIONS", 6)
    torch.manual_seed(0)
    x, quality = torch.rand(1, 16, 256, 3, dtype=torch.float64), torch.tensor([3.0])
    for part in (model.network.g_a, model.network.g_s):
        x, tiled = part(x, quality), part(x, quality, tiled=True)
        torch.testing.assert_close(tiled, x, atol=1e-11, rtol=0)


def test_imported_weights_give_the_authors_picture_on_another_machine(cli, state, year, tmp_path):
    if year == 2023:  # as an older CompressAI saved it, from DataParallel
        old = {"matrices": "_matrix", "biases": "_bias", "factors": "_factor"}
        pattern = r"(matrices|biases|factors)\."
        renamed = {"module." + re.sub(pattern, lambda m: old[m[1]], k): v for k, v in state.items()}
        content = {"state_dict": renamed, "loss": np.float64(0.5)}
    else:
        content = {"lic_state": state, "cfg": {"args": argparse.Namespace(lr=1e-4)}}
    torch.save(content, tmp_path / "published.pth.tar")
    weights = tmp_path / "imported.safetensors"
    cli("import-checkpoint", tmp_path / "published.pth.tar", "-o", weights)

    want = expected(year)
    codec = machinecodec.load_codec(weights)
    data = codec.compress(to_image(want["x"][0] / 255))
    assert levels_apart(codec.decompress(data), to_image(want["x_hat"][0])) <= 1
    assert 8 * len(data) == pytest.approx((want["bits_y"] + want["bits_z"]).item(), rel=0.05)
    with pytest.raises(machinecodec.MachineCodecError, match="one rate"):
        codec.compress(Image.new("RGB", (8, 8)), quality=2)

    (tmp_path / "a.mci").write_bytes(data)
    if year == 2024:  # the variants share all of their coding
        run_python("cli.py", "decompress", tmp_path, "--model", weights, env=OTHER_MACHINE)
        assert levels_apart(Image.open(tmp_path / "a.png"), codec.decompress(data)) <= 1
    assert "not a shipped one" in cli.fails("decompress", tmp_path / "a.mci", "--force")
    for large in (weights, tmp_path / "published.pth.tar"):
        large.unlink()


def test_every_tensor_is_accounted_for(state):
    changed = dict(state)
    changed["h_a.reduction.0.kernel"] = changed.pop("h_a.reduction.0.weight")
    with pytest.raises(machinecodec.ModelError, match=r"missing .*0\.weight.*unexpected .*kernel"):
        model_from_published(changed, "test")


@pytest.mark.parametrize("zipped", [True, False])
def test_a_pickles_code_never_runs(tmp_path, zipped):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    content = {"state_dict": {"a": torch.ones(1)}, "cfg": MakesAFolder()}
    torch.save(content, tmp_path / "a.pt", _use_new_zipfile_serialization=zipped)
    with pytest.raises(machinecodec.FormatError):
        read_state(tmp_path / "a.pt")
    assert not (tmp_path / "ran").exists()
