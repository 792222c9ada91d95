"""What can be chosen by name. Needs no torch."""

from .checkpoints import shipped
from .checkpoints.store import read_card
from .codecs.choice import ZOO
from .codecs.standard import standard_codecs
from .distortions import BUILT_IN
from .evaluation.tasks import TASKS
from .judges import FAMILIES, SHORT_NAMES


def _about_model(name: str) -> str:
    card = read_card(shipped.locate_codec(name), "codec")
    losses = " then ".join(dict.fromkeys(leg["distortion"] for leg in card.history))
    default = " (the default)" * (name == shipped.DEFAULT_CODEC)
    return f"{card.architecture} trained with {losses}; fingerprint {card.fingerprint[:6]}{default}"


def catalogue() -> dict[str, dict[str, str]]:
    return {
        "models": {name: _about_model(name) for name in shipped.CODECS},
        "other codecs": {name: codec.identity for name, codec in standard_codecs().items()}
        | {f"{ZOO}...": "an architecture of CompressAI's zoo"},
        "distortions": dict.fromkeys(shipped.METRICS, "fitted to model votes")
        | {name: about for name, (_, _, about) in BUILT_IN.items()},
        "judges": SHORT_NAMES | {f"{name}:...": about for name, (_, about) in FAMILIES.items()},
        "tasks": {name: about for name, (_, _, about) in TASKS.items()},
    }
