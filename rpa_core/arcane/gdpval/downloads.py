"""Where GDPVal's tasks, their reference files and ARCANE's gold rubrics are: on disk, or at a pinned revision."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote

from rpa_core.data.downloads import Repository, download_failure
from rpa_core.types.errors import UserError


@dataclass(frozen=True)
class Collection:
    """A downloadable set of files, and its place in `RPA_DATA_DIR`."""

    title: str
    layout: str
    """The files' folder in `RPA_DATA_DIR`."""
    pattern: str
    source: Repository


GDPVAL = Collection(
    "GDPVal's tasks",
    "gdpval/data",
    "*.parquet",
    Repository(
        "https://huggingface.co/datasets/openai/gdpval/resolve",
        "11e7900cdcac61bc4daf59e65feb238acda98fbf",
        "data",
        {"train-00000-of-00001.parquet": None},
    ),
)
GOLD_RUBRICS = Collection(
    "ARCANE's gold rubrics",
    "arcane/staged_v2",
    "*.jsonl",
    Repository(
        "https://raw.githubusercontent.com/DeepFlow-research/manager_agent_gym",
        "d921ec1acac13be142b07dcb829abc2987ddfdc0",
        "curation/gdpeval/data/generated/staged_v2",
        {
            "train_rubrics.jsonl": "888738dba3b5ebb29ea2af2aa0db414aba8c82f9ed414b7124bef3053b298d01",
            "eval_rubrics.jsonl": "1ac817a64275b0cf7c16b8a30e034f7721e0a0147faa014f601451b68d64d495",
        },
    ),
)


def locate_gdpval(data_dir: Path | None, cache: Path, *, download: bool = True) -> Path:
    """Find or download GDPVal's Parquet file."""
    return find_files(_locate(GDPVAL, data_dir, cache, download), GDPVAL)[0]


def locate_gold_rubrics(data_dir: Path | None, cache: Path, *, download: bool = True) -> Path:
    """Find or download the gold rubrics, and return the folder of their JSON Lines files."""
    return _locate(GOLD_RUBRICS, data_dir, cache, download)


def reference_files(
    paths: Sequence[str], parquet: Path, *, download: bool = False
) -> tuple[dict[str, Path], list[str]]:
    """A task's reference files by name, and the paths of those absent. They lie beside `parquet` or its folder."""
    roots = [parquet.absolute().parent.parent, parquet.absolute().parent]
    present: dict[str, Path] = {}
    absent = []
    for relative in paths:
        if download and not any((root / relative).is_file() for root in roots):
            url = f"{GDPVAL.source.repository}/{GDPVAL.source.commit}/{quote(relative)}"
            _fetch(url, roots[0] / relative, None, f"Or put the file at {roots[0] / relative}")
        if path := next((root / relative for root in roots if (root / relative).is_file()), None):
            # Two of a task's files may have one name, in different folders.
            name = PurePosixPath(relative).name
            present[f"{len(present) + 1}_{name}" if name in present else name] = path
        else:
            absent.append(relative)
    return present, absent


def files_under(folder: Path, collection: Collection) -> list[Path]:
    """The collection's files in `folder`, which is theirs or any above it up to one laid out like `RPA_DATA_DIR`."""
    layout = Path(collection.layout).parts
    for start in range(len(layout) + 1):
        found = folder.joinpath(*layout[start:]).glob(collection.pattern)
        if files := sorted(file for file in found if not file.name.startswith(".")):
            return files
    return []


def find_files(path: Path, collection: Collection) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise UserError(f"{path}: no such file or folder")
    if not (files := files_under(path, collection)):
        raise UserError(f"{path}: holds none of {collection.title}. {_instructions(collection, path)}")
    return files


def _locate(collection: Collection, data_dir: Path | None, cache: Path, download: bool) -> Path:
    if data_dir is not None:
        folder = data_dir / collection.layout
        if not any(folder.glob(collection.pattern)):
            raise UserError(f"{data_dir}: holds none of {collection.title}. {_instructions(collection, folder)}")
        return folder
    source, (name, own) = collection.source, Path(collection.layout).parts
    folder = cache / name / source.commit / own
    offline = "To work without a network, set RPA_DATA_DIR to a folder of your own. "
    offline += _instructions(collection, Path("$RPA_DATA_DIR", collection.layout))
    for file, sha256 in source.sha256.items():
        if download:
            _fetch(source.url + file, folder / file, sha256, offline)
        elif not (folder / file).exists():
            raise UserError(f"{collection.title} are not downloaded yet; a run downloads them. {offline}")
    return folder


def _fetch(url: str, target: Path, sha256: str | None, advice: str) -> None:
    import pooch

    store = pooch.Pooch(target.parent, "", registry={target.name: sha256}, urls={target.name: url})
    try:
        store.fetch(target.name, downloader=_download_whole)
    except _NotParquet:
        raise UserError(f"Could not download {url}: what arrived is cut off, or is not Parquet. {advice}") from None
    except (OSError, ValueError) as error:
        raise UserError(f"Could not download {url}: {download_failure(error)}. {advice}") from None


class _NotParquet(Exception):
    """Raised for a download without Parquet's last bytes. No hash of the file is known, so only those are checked."""


def _download_whole(url: str, temporary: str, store: Any) -> None:
    import pooch

    pooch.HTTPDownloader(timeout=30)(url, temporary, store)
    if url.endswith(".parquet") and not Path(temporary).read_bytes()[4:].endswith(b"PAR1"):
        raise _NotParquet


def _instructions(collection: Collection, folder: Path) -> str:
    return f"Put {' and '.join(collection.source.sha256)} from {collection.source.url} in {folder}"
