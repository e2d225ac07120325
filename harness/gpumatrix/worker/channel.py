"""JSON messages, with file descriptors, between the harness and a worker. They take turns."""

from __future__ import annotations

import os
from collections.abc import Sequence
from json import dumps, loads
from socket import recv_fds, send_fds
from socket import socket as Socket
from typing import Any


class Channel:
    def __init__(self, socket: Socket) -> None:
        self.socket = socket
        socket.setblocking(True)  # whatever default timeout a library has set

    def send(self, message: object, descriptors: Sequence[int] = ()) -> None:
        if descriptors:
            send_fds(self.socket, [b" "], descriptors)
        self.socket.sendall(dumps(message).encode() + b"\n")

    def receive(self) -> tuple[Any, list[int]]:
        """Raises EOFError once the other side has gone."""
        data, descriptors, _, _ = recv_fds(self.socket, 1 << 16, 2)
        chunk = data
        while chunk and not data.endswith(b"\n"):
            chunk = self.socket.recv(1 << 20)
            data += chunk
        if not chunk:
            raise EOFError
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        return loads(data), descriptors

    def close(self) -> None:
        self.socket.close()
