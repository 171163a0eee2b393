"""A slow client, here or in a guest: HOST PORT START [tls].

It sends START, which is in hex, and then a space each second. It prints how many seconds passed
until the server answered or hung up.
"""

import contextlib
import socket
import ssl
import sys
import time

host, port, start, *tls = sys.argv[1:]
began = time.monotonic()
peer = socket.create_connection((host, int(port)))
if tls:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_default_certs()
    peer = context.wrap_socket(peer, server_hostname=host)
peer.sendall(bytes.fromhex(start))
peer.settimeout(1)
with contextlib.suppress(OSError):
    while True:
        try:
            peer.recv(1)
            break
        except TimeoutError:
            peer.sendall(b" ")
print(time.monotonic() - began)
