"""A server outside the fleet, which keeps asking each guest who it is."""

import contextlib
import socket
import threading

from faults.history import Answer, History, now
from harness.cluster import Cluster
from harness.world import World

QUESTION_SECONDS = 0.5
# It reads its name after each question, because a fork changes that.
GUEST_SCRIPT = """
trap '' PIPE
while :; do
    while read -r -t 5; do
        read -r name </proc/sys/kernel/hostname
        echo "$name"
    done <>/dev/tcp/$0/$1 >&0
    sleep 0.5
done 2>/dev/null
"""


class Witness:
    def __init__(self, world: World, cluster: Cluster, history: History) -> None:
        self._history = history
        self._hosts = {host.outside_address: host.id for host in cluster.hosts}
        self._listener = world.inside(lambda: socket.create_server((world.a.address, 0)))
        self._closed = threading.Event()
        address, port = self._listener.getsockname()
        self.target = f"{address}:{port}"
        self.guest_command = ["bash", "-c", GUEST_SCRIPT, address, str(port)]
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                connection, (source, _) = self._listener.accept()
                arguments = (connection, self._hosts[source])
                threading.Thread(target=self._question, args=arguments, daemon=True).start()

    def _question(self, connection: socket.socket, host_id: str) -> None:
        connected = now()
        connection.settimeout(60)
        with contextlib.suppress(OSError), connection, connection.makefile() as lines:
            while not self._closed.wait(QUESTION_SECONDS):
                asked = now()
                connection.sendall(b"\n")
                if not (name := lines.readline().strip()):
                    return
                self._history.answers.append(Answer(name, host_id, connected, asked))
