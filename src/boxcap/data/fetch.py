"""Downloads that are retried and resumed, and get their name only once they are checked."""

from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path

import requests
from filelock import FileLock
from tenacity import retry, retry_if_exception, stop_after_attempt, wait_exponential
from tqdm import tqdm

from boxcap.data.settings import Archive
from boxcap.errors import BoxcapError
from boxcap.files import hash_file


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        status = error.response.status_code
        return status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.TOO_MANY_REQUESTS
    return isinstance(error, requests.RequestException)


@retry(
    retry=retry_if_exception(_may_pass),
    stop=stop_after_attempt(5),
    wait=wait_exponential(0.25),
    reraise=True,
)
def _complete(url: str, partial: Path, size: int | None) -> None:
    have = partial.stat().st_size if partial.exists() else 0
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    with requests.get(url, headers=headers, stream=True, timeout=30) as response:
        if response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # Nothing is left to fetch.
        response.raise_for_status()
        if response.status_code != HTTPStatus.PARTIAL_CONTENT:
            have = 0
        quiet = None if size else True
        bar = tqdm(None, partial.stem, size, initial=have, unit="B", unit_scale=True, disable=quiet)
        with bar, partial.open("ab" if have else "wb") as file:
            for chunk in response.iter_content(2**16):
                bar.update(file.write(chunk))


def fetch(url: str, path: Path, check: Callable[[Path], None], size: int | None = None) -> None:
    """`check` raises a BoxcapError if the file is not what it should be."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(path.name + ".part")
    with FileLock(path.with_name(f".{path.name}.lock")):
        if path.exists():
            return
        try:
            _complete(url, partial, size)
            check(partial)
        except requests.RequestException as error:
            reason = error if error.response is not None else type(error).__name__
            raise BoxcapError(
                f"could not download {url} ({reason}). Check the network and run again to resume, "
                f"or put {path.name} in {path.parent} yourself. COCO_DIR can name a copy of COCO."
            ) from None
        except BoxcapError as error:
            partial.unlink()
            raise BoxcapError(
                f"{url} arrived damaged ({error}). Run again to fetch it anew."
            ) from None
        partial.replace(path)


def fetch_archive(archive: Archive, path: Path) -> None:
    def check(partial: Path) -> None:
        if partial.stat().st_size != archive.bytes:
            raise BoxcapError(f"{partial.stat().st_size} bytes, not {archive.bytes}")
        if (found := hash_file(partial)) != archive.sha256:
            raise BoxcapError(f"SHA-256 {found}, not {archive.sha256}")

    fetch(archive.url, path, check, archive.bytes)
