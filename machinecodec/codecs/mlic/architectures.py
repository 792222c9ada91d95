"""The sizes of MLIC++, by name."""

from typing import TYPE_CHECKING

from ...errors import unknown_name

if TYPE_CHECKING:
    from .network import Network

LITE = "lite"
PAPER_YEARS = {"mlicpp-2023": 2023, "mlicpp-2024": 2024}
ARCHITECTURES = (LITE, *PAPER_YEARS)
CONDITIONED = "+preference"  # behind a size: its decoder takes a preference, as UG-ICM's does
FOR_MACHINES = 1.0  # the usual preference; 0 is for people


def size_of(architecture: str) -> str:
    return architecture.removesuffix(CONDITIONED)


def build_network(architecture: str) -> Network:
    from .preference import PreferenceBiases

    if (size := size_of(architecture)) == LITE:
        from . import lite

        network, widths = lite.build(), lite.SYNTHESIS_INPUTS
    elif size in PAPER_YEARS:
        from . import paper

        network, widths = paper.build(PAPER_YEARS[size]), paper.SYNTHESIS_INPUTS
    else:
        raise unknown_name("architecture", architecture, ARCHITECTURES)
    if size != architecture:
        network.preference = PreferenceBiases(widths)
    return network
