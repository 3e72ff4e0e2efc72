"""Receivers in processes of their own, on loopback. Each logs a line for every arrival."""

import ipaddress
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from typing import NamedTuple

import trustme

from tests.support.service import CHECKOUT, eventually

NGINX_HOSTS = 200
SCRIPTED_HOSTS = 1000
FLUSH_MS = 100

NGINX_CONFIGURATION = """
daemon off;
master_process off;
pid nginx.pid;
events {{ worker_connections 16384; }}
http {{
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    log_format arrival '$msec $uri $http_x_cronjob_delivery_id';
    access_log arrivals.log arrival buffer=256k flush={flush_ms}ms;
    keepalive_requests 1000000;
    server {{
        {listens}
        listen 127.0.0.1:{tls_port} ssl backlog=4096;
        ssl_protocols TLSv1.2 TLSv1.3;
        ssl_certificate server.pem;
        ssl_certificate_key server.pem;
        return 200;
    }}
}}
"""


class Arrival(NamedTuple):
    at_ms: float
    path: str
    delivery_id: str


class Tail:
    """The arrivals from now on. Counting them is cheap enough to do during a burst."""

    def __init__(self, log):
        self._log = log
        self._start = self._counted_to = log.stat().st_size
        self._count = 0

    def count(self):
        added = self._read_from(self._counted_to)
        self._counted_to += len(added)
        self._count += added.count(b"\n")
        return self._count

    def arrivals(self):
        time.sleep(3 * FLUSH_MS / 1000)
        lines = map(str.split, self._read_from(self._start).decode().splitlines())
        return [Arrival(round(float(sec) * 1000, 3), *rest) for sec, *rest in lines]

    def _read_from(self, position):
        with self._log.open("rb") as log:
            log.seek(position)
            return log.read()


class Receiver:
    def __init__(self, directory):
        self._log = directory / "arrivals.log"
        self._log.touch()
        with _listener() as plain, _listener() as tls:
            self.port, self.tls_port = plain.getsockname()[1], tls.getsockname()[1]

    def urls(self, host_count=1, path="ok"):
        return [f"http://{host}:{self.port}/{path}" for host in hosts(host_count)]

    def tail(self):
        return Tail(self._log)


def hosts(count):
    return [str(ipaddress.ip_address("127.0.0.1") + n) for n in range(count)]


@contextmanager
def nginx(directory, authority: trustme.CA):
    """Answers 200 for very little CPU, so that the sender is what a burst measures."""
    program = shutil.which("nginx", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))
    if not program:
        raise RuntimeError("nginx is missing. On Debian or Ubuntu: apt-get install nginx-light")
    receiver = Receiver(directory)
    certificate = authority.issue_cert("127.0.0.1")
    certificate.private_key_and_cert_chain_pem.write_to_path(directory / "server.pem")
    listens = (f"listen {host}:{receiver.port} backlog=4096;" for host in hosts(NGINX_HOSTS))
    (directory / "nginx.conf").write_text(
        NGINX_CONFIGURATION.format(
            listens="\n".join(listens), tls_port=receiver.tls_port, flush_ms=FLUSH_MS
        )
    )
    command = [program, "-p", directory, "-c", "nginx.conf", "-e", "error.log"]
    with _serving(command, "127.0.0.1", receiver.tls_port):
        yield receiver


@contextmanager
def scripted(directory):
    """Can be slow or dead, echoes challenges, and times arrivals to the microsecond."""
    receiver = Receiver(directory)
    addresses = hosts(SCRIPTED_HOSTS)
    arguments = [directory / "arrivals.log", str(receiver.port), *addresses]
    command = [sys.executable, "-m", "tests.benchmarks.scripted_receiver", *arguments]
    with _serving(command, addresses[-1], receiver.port):
        yield receiver


def _listener():
    return socket.create_server(("127.0.0.1", 0))


@contextmanager
def _serving(command, host, port):
    def answers():
        assert process.poll() is None, "the receiver did not start"
        with suppress(ConnectionRefusedError), socket.create_connection((host, port)):
            return True

    with subprocess.Popen(command, cwd=CHECKOUT) as process:
        try:
            eventually(answers)
            yield
        finally:
            process.kill()
