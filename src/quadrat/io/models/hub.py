"""Downloads from Hugging Face: Quadrat's only use of the network, but for a cluster."""

import logging
import re
import sys
import time
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Any

from tqdm import tqdm

from quadrat.errors import QuadratError
from quadrat.messages import log, watcher

STALLED_AFTER_SECONDS = 90.0
_SECONDS_BETWEEN_CHECKS = 0.2
_LONGEST_WAIT_SECONDS = 3600
_CHUNK_BYTES = 2**18  # the hub's own 10 MB would look like a stall on a slow line


def fetch(repository: str, filename: str, revision: str | None = None) -> Path:
    """A file of a repository. A copy already on disk is used without asking the network."""
    if (path := fetch_if_there(repository, filename, revision)) is None:
        raise QuadratError(f"'{repository}' on Hugging Face has no {filename}.")
    return path


def fetch_if_there(repository: str, filename: str, revision: str | None = None) -> Path | None:
    """None if the repository has no such file.

    The thread's `watcher` is told the megabytes so far, five times a second, and may raise to cancel.
    """
    from huggingface_hub import try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError

    cached = None
    with suppress(ValueError):  # a name that cannot be a repository's; the download words that
        cached = try_to_load_from_cache(repository, filename, revision=revision)
    if isinstance(cached, str):
        return Path(cached)
    # A file that was fetched by its commit leaves no record of which commit is the latest.
    earlier = [path for path in _cache_of(repository).glob(f"snapshots/*/{filename}") if path.is_file()]
    if earlier and not revision:
        return max(earlier, key=lambda path: path.stat().st_mtime)

    download = _Download(repository, filename, revision)
    error = download.wait()
    if error is None:
        return download.result.result()
    was_absent = cached is not None  # it may have been added since, so that counts only when offline
    if was_absent or isinstance(error, RemoteEntryNotFoundError):
        return None
    reason = str(error).strip().partition("\n")[0]
    raise QuadratError(
        f"Cannot download {filename} of '{repository}' from Hugging Face: {reason}\n"
        "Check the name and the connection. For a gated model, accept its licence on huggingface.co "
        "and run 'hf auth login'. For a computer with no connection, run 'quadrat fetch MODEL -o FOLDER' "
        "on another, and give that folder as the model."
    )


def is_repository(name: object) -> bool:
    """A mistyped path into an existing folder must not be sent to the hub."""
    shaped = isinstance(name, str) and re.fullmatch(r"\w[\w.-]*/[\w.-]+", name)
    return bool(shaped) and not Path(str(name)).parent.exists()


def _cache_of(repository: str) -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE) / f"models--{repository.replace('/', '--')}"


class _Download:
    """Runs on a thread of its own, so that whoever waits for it can give up at any time."""

    def __init__(self, repository: str, filename: str, revision: str | None) -> None:
        self.repository, self.filename, self.revision = repository, filename, revision
        self.result: Future[Path] = Future()
        self.done_bytes = self.total_bytes = self.updates = 0
        self.is_abandoned = False
        Thread(target=self._run, daemon=True).start()

    def wait(self) -> BaseException | None:
        """What went wrong, if anything did."""
        last_state, last_change = None, time.monotonic()
        try:
            while not wait([self.result], _SECONDS_BETWEEN_CHECKS).done:
                watcher.get()("Downloading (MB)", self.done_bytes // 10**6, max(1, self.total_bytes // 10**6))
                if (state := (self.updates, self._bytes_on_disk())) != last_state:
                    last_state, last_change = state, time.monotonic()
                elif time.monotonic() - last_change > STALLED_AFTER_SECONDS:
                    return TimeoutError(f"nothing has arrived for {STALLED_AFTER_SECONDS:g} seconds.")
            return self.result.exception()
        finally:
            self.is_abandoned = True

    def _bytes_on_disk(self) -> int:
        """It grows too while this download waits for another process that fetches the same file."""
        with suppress(OSError):
            return sum(path.stat().st_size for path in _cache_of(self.repository).glob("blobs/*.incomplete"))
        return 0

    def _run(self) -> None:
        import huggingface_hub

        settings = huggingface_hub.constants
        settings.DOWNLOAD_CHUNK_SIZE = _CHUNK_BYTES
        # A time limit of years, as people set to mean none, overflows the HTTP client's timer.
        settings.HF_HUB_ETAG_TIMEOUT = min(settings.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT_SECONDS)
        try:
            path = huggingface_hub.hf_hub_download(
                self.repository, self.filename, revision=self.revision, tqdm_class=self._bar_class()
            )
            self.result.set_result(Path(path))
        except Exception as error:  # the hub, its HTTP client and the disk each have their own kinds
            self.result.set_exception(error)

    def _bar_class(self) -> Any:
        download = self

        class Bar(tqdm):  # type: ignore[type-arg]
            def __init__(self, **options: Any) -> None:
                if not download.total_bytes:
                    log.info("Downloading %s from %s (once).", download.filename, download.repository)
                download.total_bytes = options.get("total") or download.total_bytes
                self.received = options.get("initial", 0)
                shown = log.isEnabledFor(logging.INFO) and sys.stderr.isatty()
                options.update(disable=not shown, leave=False)
                options.pop("name", None)  # the hub's own bars take one
                super().__init__(**options)

            def update(self, n: float | None = 1) -> bool | None:
                if download.is_abandoned:
                    raise QuadratError("The download was cancelled.")
                self.received += int(n or 0)
                download.done_bytes = max(download.done_bytes, self.received)
                download.updates += bool(n)
                return super().update(n or 0)

        return Bar
