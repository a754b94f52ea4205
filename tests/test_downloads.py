"""Downloads, from a stand-in for Hugging Face on this computer."""

import hashlib
import time
from contextvars import copy_context
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread
from types import SimpleNamespace

import pytest
from huggingface_hub import constants

from quadrat.errors import QuadratError
from quadrat.io.models.hub import fetch, fetch_if_there
from quadrat.messages import watcher

WEIGHTS = bytes(range(256)) * 12_000


@pytest.fixture
def hub(tmp_path, monkeypatch):
    hub = SimpleNamespace(files={}, stalls=False, released=Event(), cache=tmp_path / "hub")

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            content = hub.files.get(self.path.rpartition("/")[2])
            self.send_response(200 if content else 404)
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("Content-Length", str(len(content or b"")))
            if content:
                self.send_header("ETag", hashlib.sha256(content).hexdigest())
            else:
                self.send_header("X-Error-Code", "EntryNotFound")
            self.end_headers()
            return content or b""

        def do_GET(self):
            content = self.do_HEAD()
            self.wfile.write(content[: len(content) // 2])
            if hub.stalls:
                hub.released.wait()
            self.wfile.write(content[len(content) // 2 :])

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.handle_error = lambda *_: None  # a cancelled download hangs up
    Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(constants, "ENDPOINT", address)
    monkeypatch.setattr(
        constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}"
    )
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(hub.cache))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    yield hub
    hub.released.set()
    server.shutdown()
    server.server_close()


def test_a_file_that_was_absent_is_asked_for_again(hub, monkeypatch):
    assert fetch_if_there("farm/model", "a.bin") is None
    with monkeypatch.context() as patch:
        patch.setattr(constants, "HF_HUB_OFFLINE", True)
        assert fetch_if_there("farm/model", "a.bin") is None
    hub.files["a.bin"] = WEIGHTS
    assert fetch("farm/model", "a.bin").read_bytes() == WEIGHTS


def test_a_stalled_download_ends_in_advice_that_can_be_followed(hub, monkeypatch):
    hub.files["a.bin"], hub.stalls = WEIGHTS, True
    monkeypatch.setattr("quadrat.io.models.hub.STALLED_AFTER_SECONDS", 0.3)
    with pytest.raises(QuadratError, match=r"(?s)nothing has arrived.*quadrat fetch MODEL -o FOLDER"):
        fetch("farm/model", "a.bin")


def test_a_cancelled_download_stops_and_can_be_started_again(hub):
    hub.files["a.bin"], hub.stalls = WEIGHTS, True

    def cancel(label, done, total):
        if done:
            raise KeyboardInterrupt(done, total)

    context = copy_context()
    context.run(watcher.set, cancel)
    with pytest.raises(KeyboardInterrupt) as stop:
        context.run(fetch, "farm/model", "a.bin")
    assert stop.value.args == (1, 3)
    hub.released.set()
    time.sleep(0.2)
    assert not list(hub.cache.rglob("a.bin"))
    assert fetch("farm/model", "a.bin").read_bytes() == WEIGHTS
