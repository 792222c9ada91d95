"""Seeded weights under the names and shapes of the published MLIC++ checkpoints."""

import json
import zlib
from pathlib import Path

import numpy as np
import torch

FOLDER = Path(__file__).parent / "data" / "mlicpp"


def published_state(year):
    state = {}
    for line in (FOLDER / f"tensors-{year}.jsonl").read_text().splitlines():
        row = json.loads(line)
        if row.get("buffer"):
            state[row["key"]] = torch.zeros(row["shape"])
        else:
            noise = np.random.RandomState(zlib.crc32(row["key"].encode())).standard_normal(
                row["shape"]
            )
            values = np.asarray(row["mean"]) + row["std"] * noise
            state[row["key"]] = torch.from_numpy(values.astype("float32"))
    return state


def expected(year):
    with np.load(FOLDER / f"expected-{year}.npz") as file:
        return {key: torch.from_numpy(file[key]) for key in file}
