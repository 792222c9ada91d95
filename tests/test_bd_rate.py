import csv
import io
import json
from itertools import permutations

import bjontegaard
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from machinecodec.evaluation.bd_formats import formatted
from machinecodec.evaluation.bd_rate import bd_rate, bd_table
from machinecodec.evaluation.curves import Curve, read_curve

RATES = [0.1, 0.2, 0.4, 0.8]
SCORES = [30, 50, 60, 62]
PROTOCOL = {"task": "vqa", "data": "d", "labels": "given", "pictures": 9, "judge": "j"}


@given(st.lists(st.integers(0, 100), min_size=2, max_size=9), st.floats(0.1, 10), st.booleans())
def test_scaled_rates_give_their_factor_on_any_curve(scores, factor, lower_is_better):
    rates = np.geomspace(0.05, 2, len(scores))
    found = bd_rate((rates, scores), (factor * rates[::-1], scores[::-1]), lower_is_better)
    if scores[0] == (min if lower_is_better else max)(scores):
        assert found.bd_rate is None and "improve" in found.reason
    else:
        assert (found.bd_rate, found.overlap) == pytest.approx((100 * (factor - 1), 1), abs=1e-6)


def test_a_dip_is_dropped_and_listed():
    found = bd_rate((RATES, SCORES), ([*RATES, 0.5], [*SCORES, 55]))
    assert (found.bd_rate, found.dropped) == (0, [0.5])


def test_nothing_is_extrapolated():
    found = bd_rate((RATES, SCORES), (RATES, [70, 71, 72, 73]))
    assert found.bd_rate is None and "overlap" in found.reason


def test_the_bootstrap_is_paired():
    """Draws that move both curves alike must not widen the interval."""
    draws = [[score + shift for score in SCORES] for shift in np.linspace(-9, 9, 50)]
    curves = [
        Curve(
            name,
            {"bpp": rates, "f1": SCORES},
            PROTOCOL,
            bootstrap={"bpp": [rates] * 50, "f1": draws},
        )
        for name, rates in (("a", RATES), ("b", [rate / 2 for rate in RATES]))
    ]
    assert bd_table(curves, "a")[0].ci == pytest.approx([-50, -50])


def test_agrees_with_the_bjontegaard_package(shared_data):
    curves = [read_curve(path) for path in (shared_data / "curves").glob("*.json")]
    assert len(curves) == 5
    for pair in permutations(curves, 2):
        points = [sorted(zip(c.results["bpp"], c.results["psnr-rgb"], strict=True)) for c in pair]
        columns = [np.array(own).T for own in points]
        options = {"method": "pchip", "require_matching_points": False, "min_overlap": 0}
        expected = bjontegaard.bd_rate(*columns[0], *columns[1], **options)
        assert bd_rate(*columns).bd_rate == pytest.approx(expected, abs=0.01)


def test_the_authors_uneven_pope_curves_stay_sane(shared_data):
    with (shared_data / "curves" / "ml-clipsim-authors.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if "pope" in row["dataset"].lower()]
    curves = {}
    for row in rows:
        curves.setdefault((row["judge"], row["metric"]), []).append(
            (float(row["bpp"]), float(row["value"]))
        )
    assert curves
    for points in curves.values():
        rates, scores = np.array(points).T
        assert -100 < bd_rate((rates, scores), (rates, scores + 0.3)).bd_rate < 0


def test_the_terminal_table_says_each_note_once_below_it():
    curves = [
        Curve(name, {"bpp": RATES, "f1": scores}, PROTOCOL)
        for name, scores in (("a", [30, 50, 45, 62]), ("b", SCORES), ("c", [70, 71, 72, 73]))
    ]
    title, _, b, c, *notes = formatted(bd_table(curves, "a"), "table").splitlines()
    assert title == "vqa on d (9 pictures), j"
    assert (b.split()[:2], c.split()[:3]) == (["f1", "b"], ["f1", "c", "n/a"])
    assert notes == [
        "* f1: a gains nothing at 0.400 bpp (left out)",
        "* f1: c: the curves' scores do not overlap",
    ]


def test_names_stay_text_in_every_format(cli, tmp_path):
    for file, name in (("a", "anchor"), ("b", "=A1|50%_\\")):
        (tmp_path / f"{file}.json").write_text(
            json.dumps({"name": name, "results": {"bpp": RATES, "psnr": SCORES}})
        )

    def table(kind):
        return cli(
            "bd-rate", tmp_path, "--anchor", "anchor", "--metric", "psnr", "--format", kind
        ).out

    assert next(csv.DictReader(io.StringIO(table("csv"))))["codec"] == "'=A1|50%_\\"
    assert r"=A1\textbar{}50\%\_\textbackslash{}" in table("latex")
    assert r"=A1\|50%\_\\" in table("md")
    assert json.loads(table("json"))[0]["bd_rate"] == 0
    assert "protocol unknown" in table("table")


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({"bpp": [1, 2], "psnr": [1]}, "one finite number"),
        ({"bpp": [0, 2], "psnr": [1, 2]}, "above 0"),
        ({"psnr": [1]}, "'bpp' is missing"),
        ([1], "malformed"),
        ({"version": 2, "protocol": {}}, "upgrade"),
    ],
)
def test_a_bad_curve_is_named(cli, tmp_path, document, cause):
    (tmp_path / "c.json").write_text(json.dumps(document))
    assert cause in cli.fails("bd-rate", tmp_path / "c.json", "--anchor", "c")
