"""compress, decompress, info and list."""

import errno
import itertools
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT
from helpers import psnr, run_on_two_ranks, run_python
from PIL import Image

from machinecodec import progress


def tree(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


@pytest.fixture
def here(tmp_path, monkeypatch, small):
    monkeypatch.chdir(tmp_path)
    Path("in/sub dir").mkdir(parents=True)
    small.save("in/a.JPG")
    small.save("in/sub dir/ü.v2.png")
    Path("in/notes.txt").write_text("not a picture")
    return tmp_path


def test_one_file_there_and_back(cli, here, small):
    cli("compress", "in/a.JPG", "--quality", "4.5")
    facts = cli("info", "in/a.mci", "--json").json()
    assert (facts["width"], facts["height"], facts["quality"]) == (80, 96, 4.5)
    assert facts["bpp"] == 8 * Path("in/a.mci").stat().st_size / (80 * 96)
    assert facts["model"] in cli("list", "--json").json()["models"]
    cli("decompress", "in/a.mci")
    assert psnr(Image.open("in/a.png"), small) > 25


def test_a_folder_keeps_its_tree(cli, here):
    assert len(cli("compress", "in", "-o", "packed", "--json").json()) == 2
    assert tree(here / "packed") == ["a.mci", "sub dir/ü.v2.mci"]
    cli("decompress", "packed", "-o", "out")
    assert tree(here / "out") == ["a.png", "sub dir/ü.v2.png"]


def test_nothing_is_replaced_without_force(cli, here):
    Path("in/a.mci").write_text("mine")
    assert "--force" in cli.fails("compress", "in/a.JPG")
    cli("compress", "in", status=1)
    cli("compress", "in", "--resume")
    assert Path("in/a.mci").read_text() == "mine"
    assert Path("in/sub dir/ü.v2.mci").exists()
    cli("compress", "in/a.JPG", "--force")
    cli("info", "in/a.mci")
    assert "its own result" in cli.fails("compress", "in/a.JPG", "-o", "in/a.JPG", "--force")


def test_a_shared_output_name_is_refused_before_any_work(cli, here, small):
    small.save("in/a.png")
    assert "both become" in cli.fails("compress", "in", "-o", "packed")
    assert not Path("packed").exists()


def test_one_bad_file_does_not_stop_the_rest(cli, here):
    Path("in/b.jpg").write_text("not a picture")
    assert "b.jpg" in cli.fails("compress", "in", "-o", "packed")
    Path("packed/b.mci").write_bytes(Path("packed/a.mci").read_bytes()[:-1])
    assert "b.mci" in cli.fails("decompress", "packed", "-o", "out")
    assert tree(here / "out") == ["a.png", "sub dir/ü.v2.png"]


def test_a_full_disk_leaves_the_earlier_file(cli, here, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("in/a.mci").write_text("earlier")
    before = tree(here)
    monkeypatch.setattr(os, "fsync", full)
    assert "No space" in cli.fails("compress", "in/a.JPG", "--force")
    assert (tree(here), Path("in/a.mci").read_text()) == (before, "earlier")


def test_a_kill_during_a_write_leaves_only_whole_files(cli, here, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(SystemExit, match="143"):
        cli("compress", "in/a.JPG", "-o", "packed")
    assert tree(here / "packed") == ["a.mci"]
    cli("info", "packed/a.mci")


@pytest.mark.parametrize(
    ("arguments", "pool"),
    [
        ("compress in/a.JPG", 0),
        ("compress in/a.JPG", 1),
        ("compress in/a.JPG", 2),
        ("train-codec in -o run --distortion mse --steps 1 --crop 64 --batch-size 1", 0),
    ],
)
def test_a_kill_while_threads_are_joined_is_not_lost(cli, here, monkeypatch, arguments, pool):
    turns = itertools.count()

    class Killed(progress.ThreadPoolExecutor):
        def __init__(self, *args):
            super().__init__(*args)
            self.turn = next(turns)

        def shutdown(self, **options):
            super().shutdown(**options)
            if self.turn == pool:
                signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(progress, "ThreadPoolExecutor", Killed)
    with pytest.raises(SystemExit, match="143"):
        cli(*arguments.split())


@pytest.mark.parametrize(
    ("arguments", "cause", "status"),
    [
        ("compress missing.jpg", "missing.jpg does not exist", 1),
        ("compress in --quality 75", "qualities 1 to 5", 1),
        ("compress in --bpp 0", "above 0", 2),
        ("compress in --bpp 1 --quality 2", "not allowed", 2),
        ("compress in --model nope", "lite-mse", 1),
        ("compress in --model in/notes.txt", "not a machinecodec checkpoint", 1),
        ("compress in --device toaster", "toaster", 1),
        ("decompress in", "holds no .mci files", 1),
        ("info in/a.JPG", "not an .mci file", 1),
        ("import-checkpoint in/notes.txt -o x", "not a file of torch.save", 1),
    ],
)
def test_a_mistake_gets_a_short_message(cli, here, arguments, cause, status):
    assert cause in cli.fails(*arguments.split(), status=status)


def test_two_ranks_write_the_same_files(cli, pictures, tmp_path):
    cli("compress", pictures, "-o", tmp_path / "one")
    assert "6 of 6" in run_on_two_ranks("compress", pictures, "-o", tmp_path / "two")
    for file in (tmp_path / "one").iterdir():
        assert (tmp_path / "two" / file.name).read_bytes() == file.read_bytes()


def test_commands_import_only_what_they_need(here):
    script = """
import sys
from machinecodec.cli import main
assert main(sys.argv[1:]) == 0
print(*sorted({"torch", "compressai", "torchvision", "scipy"} & set(sys.modules)) or ["none"])
"""
    for arguments, heavy in (("compress in", "torch"), ("info in/a.mci", "none"), ("list", "none")):
        assert run_python("-c", script, *arguments.split(), cwd=here).splitlines()[-1] == heavy


def test_a_name_that_the_terminal_cannot_show_is_escaped(here):
    command = (ROOT / "cli.py", "compress", "in/sub dir/ü.v2.png")
    assert "\\xfc.v2.mci" in run_python(*command, env={"PYTHONIOENCODING": "ascii"}, cwd=here)


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_reader_that_left_early_causes_no_message(unbuffered):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        done = subprocess.run(
            [sys.executable, ROOT / "cli.py", "list"],
            stdout=pipe,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
        )
    assert (done.returncode, done.stderr) == (141, b"")
