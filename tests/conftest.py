import json
import os
from pathlib import Path
from types import SimpleNamespace

import matplotlib.cbook
import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from PIL import Image

import machinecodec
from machinecodec.cache import picture_key
from machinecodec.cli import main
from machinecodec.pcmp.votes import split_of

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "tests" / "data" / "formats"

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the data sets in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def photo():
    """A real 512x600 photo, from matplotlib's sample data."""
    with Image.open(matplotlib.cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)) as image:
        return image.convert("RGB")


@pytest.fixture(scope="session")
def small(photo):
    return photo.resize((80, 96), Image.Resampling.LANCZOS)


@pytest.fixture(scope="session")
def pictures(photo, tmp_path_factory):
    """A folder of six different 176x176 pictures."""
    folder = tmp_path_factory.mktemp("pictures")
    for i in range(6):
        part = photo.crop((20 * i, 35 * i, 20 * i + 400, 35 * i + 400)).resize((176, 176))
        part.save(folder / f"{i}.png")
    return folder


@pytest.fixture(scope="session")
def references(photo, tmp_path_factory):
    """One picture for each split, chosen by trying."""
    folder = tmp_path_factory.mktemp("references")
    for i in range(60):
        picture = photo.crop((3 * i, 2 * i, 3 * i + 320, 2 * i + 320)).resize((64, 64))
        picture.save(folder / f"{split_of(picture_key(picture)[:16])}.png")
    return folder


@pytest.fixture(scope="session")
def codec():
    return machinecodec.load_codec("lite-mse", "cpu")


@pytest.fixture
def coco(tmp_path):
    random = np.random.default_rng(0)
    (tmp_path / "val2017").mkdir()
    (tmp_path / "annotations").mkdir()
    document = {"info": {}, "images": [], "annotations": []}
    document["categories"] = [{"id": 1, "name": "person"}, {"id": 18, "name": "dog"}]
    for i in range(6):
        Image.new("RGB", (64, 48)).save(tmp_path / "val2017" / f"{i}.jpg")
        document["images"].append({"id": i, "file_name": f"{i}.jpg", "width": 64, "height": 48})
        for _ in range(i):
            x, y, w, h = random.integers(8, 24, 4).tolist()
            number = len(document["annotations"]) + 1
            row = {"id": number, "image_id": i, "category_id": (1, 18)[number % 2], "area": w * h}
            row |= {"bbox": [x, y, w, h], "iscrowd": int(number % 7 == 0)}
            document["annotations"].append(row | {"segmentation": [[x, y, x + w, y, x, y + h]]})
    path = tmp_path / "annotations" / "instances_val2017.json"
    path.write_text(json.dumps(document))
    return SimpleNamespace(root=tmp_path, path=path, document=document)


@pytest.fixture
def cli(capsys):
    """Runs a command in this process. `cli.fails` gives the message of one that must fail."""

    def run(*arguments, status=0):
        capsys.readouterr()
        found = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert found == status, err
        return SimpleNamespace(out=out, err=err, json=lambda: json.loads(out))

    def fails(*arguments, status=1):
        message = run(*arguments, status=status).err
        assert 1 <= len(message.splitlines()) <= 2
        return message

    run.fails = fails
    return run


@pytest.fixture(scope="session")
def pretrained():
    """Calls a function that loads pretrained weights, and skips where no hub can be reached."""

    def load(function, *arguments):
        try:
            return function(*arguments)
        except machinecodec.ModelError as error:
            if "CI" in os.environ or "cannot load" not in str(error):
                raise
            pytest.skip(str(error))

    return load


@pytest.fixture(scope="session")
def clip_backbone(pretrained):
    """Loads CLIP once for all tests."""
    from machinecodec.distortions import clip
    from machinecodec.pcmp import measured

    backbone = pretrained(clip.Backbone)
    with pytest.MonkeyPatch.context() as patch:
        for module in (clip, measured):
            patch.setattr(module, "Backbone", lambda: backbone)
        yield backbone
