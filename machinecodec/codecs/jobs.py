"""Which file becomes which, settled before any work is done."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import MachineCodecError
from ..files import find_files


@dataclass(frozen=True)
class Job:
    source: Path
    target: Path


def plan(
    inputs: Sequence[str], out: str | None, suffixes: frozenset[str], target_suffix: str
) -> list[Job]:
    """Without `out`, results lie beside their sources. A folder's tree is repeated under `out`."""
    sources = [Path(name) for name in inputs]
    for source in sources:
        if not source.exists():
            raise MachineCodecError(f"{source} does not exist")
    one_file = len(sources) == 1 and not sources[0].is_dir()
    if out and one_file and Path(out).suffix and not (out.endswith("/") or Path(out).is_dir()):
        jobs = [Job(sources[0], Path(out))]
    elif out and Path(out).is_file():
        raise MachineCodecError(f"{out} is a file, and a folder is needed")
    else:
        jobs = []
        for source in sources:
            root = source if source.is_dir() else source.parent
            files = find_files(source, suffixes) if source.is_dir() else [source]
            if not files:
                kind = "pictures" if len(suffixes) > 1 else f"{min(suffixes)} files"
                raise MachineCodecError(f"{source} holds no {kind}")
            jobs += [
                Job(file, Path(out or root, file.relative_to(root).with_suffix(target_suffix)))
                for file in files
            ]
    _refuse_clashes(jobs)
    return jobs


def _refuse_clashes(jobs: Sequence[Job]) -> None:
    taken: dict[str, Job] = {}
    for job in jobs:
        # Letter case is ignored, as it is by the file systems of macOS and Windows.
        if (other := taken.setdefault(str(job.target.absolute()).casefold(), job)) is not job:
            raise MachineCodecError(
                f"{other.source} and {job.source} would both become {job.target}; rename one"
            )
        if job.target.exists() and job.source.exists() and job.target.samefile(job.source):
            raise MachineCodecError(f"{job.source} would be replaced by its own result")
