"""Runs the manual's examples, on small pictures and short budgets.

A command with a PLACEHOLDER needs files that only a user has, so it and the rest of its block
are parsed and not run.
"""

import re
import shlex
import shutil

import pytest
import tiny_models
from conftest import ROOT

from machinecodec import judges
from machinecodec.arguments import build_parser
from machinecodec.pcmp import points

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PROGRAM = re.compile(r"(?:python cli\.py|(?:^|-m )machinecodec) ([^&\n]+)", re.MULTILINE)
SHORTER = {
    "train-codec": ["--steps=1", "--batch-size=1", "--crop=64"],
    "evaluate": ["--limit=1"],
    "mlclipsim-fast": ["--steps=1"],
}


@pytest.mark.parametrize("page", [p for p in PAGES if "```" in p.read_text()], ids=lambda p: p.stem)
def test_examples_run(page, cli, photo, references, clip_backbone, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    photo.resize((160, 192)).save("photo.jpg")
    for folder in ("photos", "other-photos"):
        shutil.copytree(references, folder)
    monkeypatch.setitem(judges.VOTER_PRESETS, "default", [tiny_models.timm_classifier("voter")])
    monkeypatch.setitem(points.PRESETS, "default", ["jpeg", "webp", "gaussian-noise"])
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.DOTALL):
        if language == "python":
            exec(block, {"__name__": "example"})
            continue
        runnable = True
        for command in PROGRAM.findall(block.replace("\\\n", " ")):
            build_parser().parse_args(shlex.split(command))
            if runnable := runnable and not re.search("[A-Z]{3}", command):
                words = shlex.split(re.sub(r"--minutes \d+", "", command))
                cli(*words, *(option for word in words for option in SHORTER.get(word, ())))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for file, heading in re.findall(r"\]\(([^):#]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if heading:
            titles = re.findall(r"^#+ (.+)", target.read_text().lower(), re.MULTILINE)
            assert heading in [title.replace(" ", "-").replace("`", "") for title in titles]
