"""The sizes of MLIC++, by name."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...errors import unknown_name

if TYPE_CHECKING:
    from .network import Network

LITE = "lite"
PAPER_YEARS = {"mlicpp-2023": 2023, "mlicpp-2024": 2024}
ARCHITECTURES = (LITE, *PAPER_YEARS)


def build_network(architecture: str) -> Network:
    if architecture == LITE:
        from . import lite

        return lite.build()
    if architecture in PAPER_YEARS:
        from . import paper

        return paper.build(PAPER_YEARS[architecture])
    raise unknown_name("architecture", architecture, ARCHITECTURES)
