"""Data sets on the Hugging Face hub, named as `hf://datasets/owner/name[@revision][/file or folder]`."""

import logging
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from rpa_core.data.readers.tables import ROWS
from rpa_core.data.reading import abbreviated
from rpa_core.types.errors import UserError, excerpt
from rpa_core.types.hashing import fingerprint

if TYPE_CHECKING:
    from huggingface_hub import HfUri

log = logging.getLogger(__name__)
TIMEOUT_SECONDS = 10
SHOWN_FILES = 12


def is_on_hub(source: str) -> bool:
    return source.startswith("hf://")


def hub_folder(source: str, downloads: Path, *, download: bool = True) -> Path:
    """The folder of a data set's files, which is named for their commit, and has a subfolder for each split.

    Without `download`, or where the hub fails, it is the one that was last downloaded.
    """
    from huggingface_hub import errors, parse_hf_uri

    try:
        address = parse_hf_uri(source)
    except errors.HfUriError:
        address = None
    if not address or address.type != "dataset":
        raise UserError(f"'{source}' names no data set. Write hf://datasets/owner/name")
    home = downloads / "hub" / fingerprint(source)
    failure = _update(address, home) if download else "it is not downloaded yet; `rpa run` fetches it"
    latest = home / "latest"
    if not latest.exists() or not (folder := home / latest.read_text()).is_dir():
        raise UserError(f"the data set '{source}' is missing here: {failure}")
    if download and failure:
        log.warning("Using the downloaded commit %s of '%s', since %s", folder.name[:8], source, failure)
    return folder


def _update(address: "HfUri", home: Path) -> str:
    """Download the revision's commit, unless it is here. Returns why that failed, or nothing."""
    import httpx2
    from filelock import FileLock
    from huggingface_hub import dataset_info, errors, hf_hub_download

    try:
        listed = dataset_info(address.id, revision=address.revision, timeout=TIMEOUT_SECONDS)
        commit, partial = str(listed.sha), home / "partial"
        with FileLock(home / "lock"):
            if not (home / commit).exists():
                files = _files(address, commit, [file.rfilename for file in listed.siblings or []])
                shutil.rmtree(partial, ignore_errors=True)
                log.info("Downloading %s", address.to_uri())
                for split, name in files:
                    hf_hub_download(address.id, name, repo_type="dataset", revision=commit, local_dir=partial / split)
                partial.rename(home / commit)
            (home / "next").write_text(commit)
            (home / "next").replace(home / "latest")
    except errors.RevisionNotFoundError:
        raise UserError(f"'{address.id}' has no revision '{address.revision}' on the hub") from None
    except errors.OfflineModeIsEnabled:
        return "HF_HUB_OFFLINE forbids a download"
    except errors.GatedRepoError:
        return "it is gated: accept its terms on the hub, and set HF_TOKEN"
    except errors.RepositoryNotFoundError:
        return "the hub has no such data set (a private one needs HF_TOKEN)"
    except errors.HfHubHTTPError as error:
        return f"the hub answered with status {error.response.status_code}"
    except (httpx2.HTTPError, errors.LocalEntryNotFoundError):
        return "the hub cannot be reached"
    # The Xet client, which fetches large files, raises RuntimeError.
    except (OSError, RuntimeError) as error:
        return f"its download failed ({error})"
    return ""


def _files(address: "HfUri", commit: str, names: list[str]) -> list[tuple[str, str]]:
    """Each file with its split: the one that is named, or those that `datasets.load_dataset` would read."""
    path = address.path_in_repo
    if path in names:
        return [("train", path)]
    import datasets
    from huggingface_hub import parse_hf_uri

    readable = abbreviated((name for name in names if name.lower().endswith(ROWS)), SHOWN_FILES)
    remedy = (
        f"Add one of its files, or their folder, to the address: {readable}"
        if readable
        else f"It has no file that ends in {', '.join(ROWS)}. Try {address.id}@refs/convert/parquet"
    )
    if path and not any(name.startswith(f"{path}/") for name in names):
        raise UserError(f"'{address.id}' has no file or folder '{path}'. {remedy}")
    # Otherwise the library reports each use to a counter of downloads.
    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False
    try:
        builder = datasets.load_dataset_builder(f"hf://datasets/{address.id}", revision=commit, data_dir=path or None)
    except (ValueError, RuntimeError, FileNotFoundError) as error:
        cause = excerpt(error, None, 200).rstrip(".")
        raise UserError(f"`datasets` cannot tell which files of '{address.id}' to read: {cause}. {remedy}") from None
    splits = builder.config.data_files.items()
    files = [(str(split), parse_hf_uri(file).path_in_repo) for split, own in splits for file in own]
    if not files or not all(name.lower().endswith(ROWS) for _, name in files):
        raise UserError(f"'{address.id}' has files of a kind that is not read. {remedy}")
    return files
