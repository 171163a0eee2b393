"""Runs in a guest, and makes the socket calls that harness/probe.py asks for, a line for each."""

import functools
import json
import socket
import ssl
import sys

sockets = []


@functools.cache
def context(ca):
    return ssl.create_default_context(cadata=ca)


def lookup(name, family):
    return sorted({found[4][0] for found in socket.getaddrinfo(name, None, family)})


def connect(host, port, udp):
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    sockets.append(socket.socket(family, socket.SOCK_DGRAM if udp else socket.SOCK_STREAM))
    sockets[-1].settimeout(60)
    sockets[-1].connect((host, port))
    return len(sockets) - 1


def start_tls(index, name, ca, timeout):
    sockets[index].settimeout(timeout)
    sockets[index] = context(ca).wrap_socket(sockets[index], server_hostname=name)
    return dict(part[0] for part in sockets[index].getpeercert()["issuer"])["commonName"]


def send(index, data):
    sockets[index].sendall(data.encode("latin-1"))


def receive(index, size, timeout):
    sockets[index].settimeout(timeout)
    return sockets[index].recv(size).decode("latin-1")


def finish(index):
    sockets[index].shutdown(socket.SHUT_WR)


def close(index):
    sockets[index].close()


def close_all():
    while sockets:
        sockets.pop().close()


for line in sys.stdin:
    function, *arguments = json.loads(line)
    try:
        answer = {"result": globals()[function](*arguments)}
    except OSError as error:
        answer = {"error": f"{type(error).__name__}: {error}"}
    print(json.dumps(answer), flush=True)
