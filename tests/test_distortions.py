import csv
import io
from functools import cache, partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image
from pytorch_msssim import ms_ssim

import machinecodec
from machinecodec.checkpoints.shipped import METRICS
from machinecodec.distortions import BUILT_IN
from machinecodec.distortions.clip_input import squashed, window_starts
from machinecodec.tensors import normalised, to_tensor

PLUG_IN = """
import machinecodec

class L1(machinecodec.Distortion):
    def compare(self, reference, distorted):
        return (reference - distorted).abs().mean((1, 2, 3))
"""


def as_jpeg(image, quality):
    image.save(buffer := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(buffer)


@pytest.fixture(scope="module")
def create(pretrained, request):
    @cache
    def load(name):
        if ("clip" in name and "fast" not in name) or "ugicm" in name:
            request.getfixturevalue("clip_backbone")
        return pretrained(machinecodec.create_distortion, name)

    return load


@pytest.fixture(scope="module")
def trio(photo):
    """A picture, a mild JPEG of it and a harsh one."""
    image = photo.resize((176, 200))
    return [to_tensor(own) for own in (image, as_jpeg(image, 70), as_jpeg(image, 5))]


@pytest.mark.parametrize("name", [*{**BUILT_IN, **METRICS}, "ms-ssim + 1e-3*mse"])
def test_the_contract(create, trio, name):
    distortion = create(name)
    if name in ("mlclipsim-rich", "periodic"):
        assert distortion.lambdas is None
    else:
        assert 0 < distortion.lambdas[0] < distortion.lambdas[1]
    reference, mild, harsh = trio
    flat = torch.zeros_like(reference)
    distorted = torch.cat([reference, mild, harsh, flat]).requires_grad_()
    values = distortion(torch.cat([reference, reference, reference, flat]), distorted)
    assert values[0] == values[3] == 0
    assert 0 < values[1] < values[2]
    values.sum().backward()
    assert distorted.grad.isfinite().all()
    assert distorted.grad[2].abs().sum() > 0
    assert not any(parameter.requires_grad for parameter in distortion.parameters())


@pytest.mark.parametrize("name", ["ms-ssim", "lpips", "dists", "mlclipsim-texture", "clip-resnet"])
def test_gradients_are_finite_on_flat_and_inverted_pairs(create, trio, name):
    reference = torch.cat([trio[0], torch.ones_like(trio[0])])
    distorted = (1 - reference).requires_grad_()
    create(name)(reference, distorted).sum().backward()
    assert distorted.grad.isfinite().all()


@pytest.mark.parametrize("name", ["periodic", "mlclipsim-texture", "clip-resnet"])
def test_the_smallest_and_odd_sizes_are_scored(create, trio, name):
    side = (distortion := create(name)).min_size
    for rows, columns in ((side, side), (side + 1, side + 19)):
        assert distortion(*(x[..., :rows, :columns] for x in trio[::2])) > 0


def test_periodic_tells_a_grid_from_noise(create):
    torch.manual_seed(0)
    flat, periodic = torch.zeros(1, 3, 160, 160), create("periodic")
    grid, noise = torch.randn(1, 3, 16, 16).tile(10, 10) / 255, torch.randn_like(flat) / 255
    assert periodic(flat, grid).item() == pytest.approx(create("mse")(flat, grid).item())
    assert periodic(flat, noise).item() == pytest.approx(1 / 100, rel=0.15)


def test_statistics_forgive_like_texture_in_other_places(create):
    torch.manual_seed(0)
    texture, other = 0.5 + 0.1 * torch.randn(2, 1, 3, 96, 96)
    flat = torch.full_like(other, 0.5)
    both = map(create, ("mlclipsim-texture", "mlclipsim-fast"))
    ratios = [own(texture, other) / own(texture, flat) for own in both]
    assert ratios[0] < min(1, ratios[1])


@pytest.mark.parametrize(
    ("name", "model"), [("clip-resnet", "resnet50_clip.openai"), ("resnet", "resnet50.a1_in1k")]
)
def test_a_resnet_has_the_features_of_the_unfused_trunk(name, model, create, trio):
    import timm

    ours, x = create(name), trio[0][..., :64, :64]
    trunk = timm.create_model(model, True, features_only=True, out_indices=(2, 3))
    stages = trunk.eval()(normalised(x, trunk.pretrained_cfg["mean"], trunk.pretrained_cfg["std"]))
    torch.testing.assert_close(
        ours.features(x), [F.normalize(own) for own in stages], atol=1e-4, rtol=0
    )


def test_ms_ssim_is_that_of_pytorch_msssim(create, trio):
    x, y = trio[0][..., :175, :163], trio[2][..., :175, :163]
    assert 1 - create("ms-ssim")(x, y).item() == pytest.approx(ms_ssim(x, y, 1).item(), abs=1e-4)


def test_lpips_is_that_of_its_authors(create, trio, monkeypatch):
    import lpips

    ours = create("lpips")
    monkeypatch.setattr(torch, "load", partial(torch.load, weights_only=False))  # its file is old
    theirs = lpips.LPIPS(net="vgg", pnet_rand=True, verbose=False)
    for target, source in zip(theirs.net.parameters(), ours.stages.parameters(), strict=True):
        target.data.copy_(source)
    expected = theirs(trio[0], trio[2], normalize=True).item()
    assert ours(trio[0], trio[2]).item() == pytest.approx(expected, rel=1e-3)


def test_published_values_on_tid2013(create, shared_data):
    folder = shared_data / "tid2013"
    with (folder / "published_metric_values.csv").open() as file:
        published = {row["Method"]: row for row in csv.DictReader(file)}
    for path in sorted(folder.glob("distorted_images/*")):
        stem = path.name[:3].upper()
        images = [Image.open(folder / "reference_images" / f"{stem}.BMP"), Image.open(path)]
        x, y = map(to_tensor, images)
        grey = [to_tensor(image.convert("L").convert("RGB")) for image in images]
        found = {
            "psnr": (10 * np.log10(255**2 / create("mse")(x, y).item()), 0.01),
            "dists": (create("dists")(x, y).item(), 2e-3),
            "ms_ssim": (1 - create("ms-ssim")(*grey).item(), 5e-3),  # published on luma
        }
        for name, (value, tolerance) in found.items():
            assert value == pytest.approx(float(published[name][f"{stem}.bmp"]), abs=tolerance), (
                name
            )


def test_mlclipsim_follows_the_papers_definition(create, trio, clip_backbone):
    metric = create("mlclipsim")
    w, b = torch.tensor([1.0, -0.5, 0.2]), torch.tensor(0.7)
    x = F.interpolate(torch.cat([trio[0], trio[2]]), (224, 224), mode="bicubic").clamp(0, 1)
    mean = torch.tensor([0.48145466, 0.4578275, 0.40821073])[:, None, None]
    std = torch.tensor([0.26862954, 0.26130258, 0.27577711])[:, None, None]
    t = []
    blocks = clip_backbone.visual.transformer.resblocks
    hooks = [
        block.register_forward_hook(
            lambda _, __, out: t.append(F.cosine_similarity(out[0, 1:], out[1, 1:]).mean())
        )
        for block in blocks
    ]
    embeddings = clip_backbone.visual((x - mean) / std)
    for hook in hooks:
        hook.remove()
    token = sum((w / 2).softmax(0)[layer // 4] / 4 * t[layer] for layer in range(12))
    g = (b / 2).sigmoid()
    s = g * token + (1 - g) * F.cosine_similarity(*embeddings, dim=0)
    head = {"head.group_weight": w, "head.global_weight": b}
    found = torch.func.functional_call(metric, head, (trio[0], trio[2]))
    assert found.item() == pytest.approx(1 - s.item(), abs=1e-5)
    assert type(blocks[0].mlp.gelu).__name__ == "QuickGELU"


def test_pixels_out_of_range_are_led_back_but_never_further_out():
    for direction, expected in ((1, [0, 1, 1]), (-1, [-1, -1, 0])):
        x = torch.tensor([-0.5, 0.5, 1.5]).view(1, 1, 1, 3).requires_grad_()
        (direction * squashed(x, (1, 3))).sum().backward()
        assert x.grad.flatten().tolist() == expected


@pytest.mark.parametrize("length", [224, 225, 448, 449, 4000])
def test_windows_cover_a_side(length):
    starts = window_starts(length)
    assert (starts[0], starts[-1] + 224) == (0, length)
    assert all(0 < gap <= 224 for gap in np.diff(starts))


def test_the_map_is_brightest_where_the_picture_changed(cli, photo, tmp_path, clip_backbone):
    image = photo.resize((300, 224))
    image.save(tmp_path / "a.png")
    image.paste("red", (230, 20, 280, 70))
    image.save(tmp_path / "b.png")
    files = (tmp_path / "a.png", tmp_path / "b.png")
    cli("score", *files, "--metric", "mlclipsim-native", "--map", tmp_path / "map.png")
    heat = np.asarray(Image.open(tmp_path / "map.png"))[..., 0]
    assert heat[20:70, 230:280].mean() > heat[150:, :100].mean() + 60


def test_score_matches_folders_and_takes_a_plug_in(cli, pictures, tmp_path):
    (tmp_path / "mine.py").write_text(PLUG_IN)
    (tmp_path / "out").mkdir()
    for name in "13":
        Image.open(pictures / f"{name}.png").save(tmp_path / "out" / f"{name}.jpg", quality=80)
    mine = f"{tmp_path}/mine.py:L1"
    metrics = ["--metric", "psnr", "--metric", mine, "--metric", f"2*{mine}"]
    rows = cli("score", pictures, tmp_path / "out", *metrics, "--json").json()
    assert [row["reference"][-5:] for row in rows] == ["1.png", "3.png"]
    assert all(row["psnr"] > 28 and row[f"2*{mine}"] == 2 * row[mine] > 0 for row in rows)
    Image.new("RGB", (5, 5)).save(tmp_path / "out" / "x.png")
    assert "no reference" in cli.fails("score", pictures, tmp_path / "out")
    assert "5x5" in cli.fails("score", pictures / "0.png", tmp_path / "out" / "x.png")


def test_a_plug_ins_identity_follows_its_code(tmp_path):
    identities = set()
    for code in (PLUG_IN, PLUG_IN, PLUG_IN.replace("abs", "square")):
        (tmp_path / "mine.py").write_text(code)
        identities.add(machinecodec.create_distortion(f"{tmp_path}/mine.py:L1").identity())
    assert len(identities) == 2


def test_training_with_mlclipsim_needs_no_other_argument(
    cli, pictures, small, tmp_path, clip_backbone
):
    cli(
        "train-codec",
        pictures,
        "-o",
        tmp_path,
        "--distortion",
        "mlclipsim",
        "--steps",
        1,
        "--batch-size",
        1,
    )
    codec = machinecodec.load_codec(tmp_path)
    assert [leg["distortion"] for leg in codec.card.history[-2:]] == ["mse", "mlclipsim"]
    assert codec.decompress(codec.compress(small)).size == small.size


def test_smoothing_keeps_values_and_steadies_gradients(create, trio):
    reference, distorted = trio[0], trio[2]
    noise = torch.randn(distorted.shape, generator=torch.Generator().manual_seed(0)) / 255
    values, agreement = [], []
    for distortion in (create("mlclipsim-fast"), create("mlclipsim-texture").student):
        pair = torch.cat([distorted, distorted + noise]).requires_grad_()
        values.append(distortion(reference, pair))
        (gradients,) = torch.autograd.grad(values[-1].sum(), pair)
        agreement.append(F.cosine_similarity(*gradients.flatten(1), dim=0))
    assert values[0].equal(values[1])
    assert agreement[0] < agreement[1]
