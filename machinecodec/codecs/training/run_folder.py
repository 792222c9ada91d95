"""A run's files: the exported model, the state to resume from, and the log."""

import csv
import io
from pathlib import Path
from typing import Any

import torch

from ...errors import FormatError, MachineCodecError, check_version
from ...files import write_bytes

STATE_VERSION = 1


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.model = path / "model.safetensors"
        self._state = path / "state.pt"

    def read_state(self, resume: bool, settings: dict[str, Any]) -> dict[str, Any] | None:
        """The saved state, which must come from the same settings. None if the run is new."""
        if not resume and self._state.exists():
            raise MachineCodecError(f"{self.path} holds a run; pass --resume, or choose another")
        if not self._state.exists():
            if self.model.exists():
                raise MachineCodecError(f"{self.model} exists, with no state to resume from")
            return None
        try:
            state = torch.load(self._state, map_location="cpu", weights_only=True)
        except Exception:  # an unpickler raises anything at all on damaged input
            raise FormatError(f"{self._state} is damaged; start a new run with --init") from None
        check_version("training state", state["version"], STATE_VERSION)
        for name, value in settings.items():
            if (before := state["settings"].get(name)) != value:
                raise MachineCodecError(
                    f"this run began with {name} {before}, not {value}; resume it as it began, "
                    f"or start another with --init {self.model}"
                )
        return state

    def write_state(self, state: dict[str, Any]) -> None:
        buffer = io.BytesIO()  # torch.save would report a full disk as an opaque RuntimeError
        torch.save({"version": STATE_VERSION, **state}, buffer)
        write_bytes(self._state, buffer.getvalue())

    def write_log(self, name: str, rows: list[dict[str, float]]) -> None:
        if rows:
            text = io.StringIO()
            writer = csv.DictWriter(text, rows[0])
            writer.writeheader()
            writer.writerows({key: round(value, 6) for key, value in row.items()} for row in rows)
            write_bytes(self.path / f"{name}.csv", text.getvalue().encode())
