"""A worker process's line to the main one, which runs the networks for all its workers.

The two talk through a local pipe that only they have the key to.
"""

import os
import pickle
import secrets
import tempfile
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from io import FileIO
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection, Listener
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np

_LARGE = 2**16  # bytes of an array


class _Channel:
    """Large arrays pass through a file. A pipe would copy them several times, and all under the GIL."""

    def __init__(self, pipe: Connection, path: str) -> None:
        self._pipe, self._file = pipe, FileIO(path, "r+")

    def send(self, message: object) -> None:
        sizes = []

        def stays_in_pickle(buffer: pickle.PickleBuffer) -> bool:
            if (data := buffer.raw()).nbytes < _LARGE:
                return True
            sizes.append(data.nbytes)
            while data:
                data = data[self._file.write(data) :]
            return False

        self._file.seek(0)
        body = pickle.dumps(message, 5, buffer_callback=stays_in_pickle)
        self._pipe.send((body, sizes))

    def receive(self) -> Any:
        body, sizes = self._pipe.recv()
        self._file.seek(0)
        self._file.readinto(data := np.empty(sum(sizes), np.uint8))
        return pickle.loads(body, buffers=np.split(data, np.cumsum(sizes[:-1], dtype=int)))

    def close(self) -> None:
        self._pipe.close()
        self._file.close()


@dataclass(frozen=True)
class Address:
    pipe: str
    secret: bytes
    folder: str  # which only this user can read


class Server:
    """Answers the workers' calls, each on a thread of its own."""

    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        secret = secrets.token_bytes(32)
        self._listener = Listener(backlog=64, authkey=secret)
        self.address = Address(self._listener.address, secret, self._folder.name)
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        while True:
            with suppress(AuthenticationError, EOFError, ConnectionError):
                threading.Thread(target=self._serve, args=[self._listener.accept()], daemon=True).start()

    def _serve(self, pipe: Connection) -> None:
        # It ends when the worker does.
        with suppress(EOFError, OSError), closing(_Channel(pipe, path := pipe.recv())) as channel:
            with suppress(PermissionError):  # Windows keeps it until the folder is removed
                Path(path).unlink()
            while True:
                function, arguments = channel.receive()
                try:
                    channel.send(function(*arguments))
                except Exception as error:
                    channel.send(error)


class MainProcess:
    """As a worker sees it. Threads may share one."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._idle: SimpleQueue[_Channel] = SimpleQueue()

    def call[T](self, function: Callable[..., T], *arguments: object) -> T:
        try:
            channel = self._idle.get_nowait()
        except Empty:
            channel = self._connected()
        channel.send((function, arguments))
        answer = channel.receive()
        self._idle.put(channel)
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _connected(self) -> _Channel:
        handle, path = tempfile.mkstemp(dir=self._address.folder)
        os.close(handle)
        pipe = Client(self._address.pipe, authkey=self._address.secret)
        channel = _Channel(pipe, path)
        pipe.send(path)
        return channel
