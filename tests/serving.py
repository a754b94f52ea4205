"""The app on loopback in this process, and small steps through its routes."""

import threading
import time
from contextlib import suppress
from pathlib import Path

from waitress.wasyncore import close_all

from quadrat.app.project.folder import Project
from quadrat.app.server import create_app, listen
from quadrat.app.workbench import Workbench


class App:
    def __init__(self, folder, models=None):
        self.folder, self._models, self._server = folder, models, None
        self.open()

    def open(self):
        self.bench = Workbench(Project(self.folder), self._models, device="cpu")
        self.client = create_app(self.bench).test_client()

    def serve(self, port=0):
        self._server = listen(self.bench, port)
        self.port = int(self._server.effective_port)
        self.home = f"http://127.0.0.1:{self.port}/"
        self._thread = threading.Thread(target=self._server.run, daemon=True)
        self._thread.start()
        return self

    def close(self):
        if server := self._server:
            server.task_dispatcher.shutdown()
            with suppress(OSError):  # the loop may close the trigger before this has pulled it
                server.trigger.pull_trigger(lambda: close_all(server._map))
            self._thread.join(10)
        self.bench.close()

    def call(self, method, path, body=None, **options):
        response = self.client.open(f"/api/{path}", method=method, json=body, **options)
        assert response.status_code == 200, response.json
        return response.json

    def add(self, path, name=None, **fields):
        query = {"name": name or Path(path).name}
        photo = self.client.post("/api/photos", query_string=query, data=Path(path).read_bytes()).json
        assert "error" not in photo, photo
        self.bench.project.photos.set_fields(
            {photo["id"]: {name: str(value) for name, value in fields.items()}}
        )
        return photo["id"]

    def choose(self, task):
        self.call("PUT", f"{task}/model", {"name": f"./{task}"})

    def finish(self, started):
        while True:
            job = next(job for job in self.call("GET", "pulse")["jobs"] if job["id"] == started["job"])
            if job["state"] in ("done", "failed", "cancelled"):
                return job
            time.sleep(0.02)

    def measure(self, task):
        job = self.finish(self.call("POST", f"{task}/measure"))
        assert job["state"] == "done", job
        return job

    def photos(self, task="biomass"):
        return self.call("GET", f"{task}/state")["photos"]

    def fields(self):
        return {photo.name: photo.fields for photo in self.bench.project.photos.all()}
