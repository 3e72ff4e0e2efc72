"""Private Redis and PostgreSQL servers on loopback, with durable settings."""

import itertools
import os
import pwd
import random
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import psutil
import psycopg
import redis
import trustme

PATIENCE_SEC = 60
REDIS_DATABASES = 1024


class _Server:
    """A context manager. Keyword arguments override the server's settings."""

    def __init__(self, directory, **settings):
        self.directory = Path(directory)
        self.settings = settings
        self.port = _free_port()
        self.password = secrets.token_hex(8)
        self._numbers = itertools.count(1)
        self._log = self.directory / f"server-{self.port}.log"
        self._process = None
        self._run_as = {}

    def __enter__(self):
        self.directory.mkdir(parents=True, exist_ok=True)
        with ExitStack() as cleanup:
            self._prepare(cleanup)
            cleanup.callback(self._stop)
            self.start()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def start(self):
        """Returns once the server answers. After `kill`, it has the same port and data."""
        with self._log.open("a") as log:
            self._process = subprocess.Popen(
                self._command(), stdout=log, stderr=log, cwd=self._data, **self._run_as
            )
        deadline = time.monotonic() + PATIENCE_SEC
        while not self._answers():
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"The server did not start:\n{self._log.read_text()}")
            time.sleep(0.02)

    def kill(self):
        """SIGKILL every process of the server, and wait until they are dead."""
        processes = self._suspend()
        _signal(processes, signal.SIGKILL)
        self._process.wait()
        for process in processes:
            _wait_for_status(process, psutil.STATUS_ZOMBIE)

    @contextmanager
    def frozen(self):
        """Within the block, the server keeps its connections and answers nothing."""
        processes = self._suspend()
        try:
            yield
        finally:
            _signal(processes, signal.SIGCONT)

    def _suspend(self):
        if self._process.poll() is not None:
            return []
        # The parent goes first, so that it starts no child after they have been listed.
        parent = psutil.Process(self._process.pid)
        parent.suspend()
        _wait_for_status(parent, psutil.STATUS_STOPPED)
        children = parent.children(recursive=True)
        _signal(children, signal.SIGSTOP)
        for child in children:
            _wait_for_status(child, psutil.STATUS_STOPPED)
        return [parent, *children]

    def _stop(self):
        if self._process:
            self.kill()


class RedisServer(_Server):
    """With `tls`, a `Certificates`, it speaks nothing else."""

    program = "redis-server"

    def __init__(self, directory, *, tls=None, **settings):
        super().__init__(directory, **settings)
        self.tls = tls

    def fresh_url(self):
        """An empty database."""
        url = self._url(next(self._numbers) % REDIS_DATABASES)
        with redis.Redis.from_url(url) as client:
            client.flushdb()
        return url

    def call(self, *command):
        with redis.Redis.from_url(self._url(0), decode_responses=True, protocol=2) as client:
            return client.execute_command(*command)

    def _url(self, database):
        address = f":{quote(self.password, safe='')}@127.0.0.1:{self.port}/{database}"
        return f"rediss://{address}?{self.tls.query}" if self.tls else f"redis://{address}"

    def _prepare(self, cleanup):
        self._binary = _find(self.program, package=self.program)
        self._data = self.directory / f"redis-{self.port}"
        self._data.mkdir()

    def _command(self):
        durable = {"appendonly": "yes", "appendfsync": "always", "save": ""}
        return [self._binary, *self._options(databases=REDIS_DATABASES, **durable)]

    def _options(self, **defaults):
        settings = {"bind": "127.0.0.1", "port": self.port, "requirepass": self.password}
        if self.tls:
            settings |= {"port": 0, "tls_port": self.port} | self.tls.redis_settings
        for name, value in (settings | defaults | self.settings).items():
            yield f"--{name.replace('_', '-')}"
            yield from map(str, value if isinstance(value, tuple) else [value])

    def _answers(self):
        with suppress(redis.RedisError):
            return self.call("PING")


class ValkeyServer(RedisServer):
    program = "valkey-server"


class SentinelServer(RedisServer):
    """By default it watches nothing, and has no password."""

    configuration = ""

    def __init__(self, directory, *, password="", **settings):
        super().__init__(directory, **settings)
        self.password = password

    def _command(self):
        (path := self._data / "sentinel.conf").write_text(self.configuration)
        return [self._binary, path, "--sentinel", *self._options()]


class Certificates:
    """A new authority, and its certificate for `names`, as files."""

    def __init__(self, directory, *names):
        authority = trustme.CA()
        self.authority_file, self.file = directory / "authority.pem", directory / "leaf.pem"
        directory.mkdir(exist_ok=True)
        authority.cert_pem.write_to_path(self.authority_file)
        leaf = authority.issue_cert("127.0.0.1", *names)
        leaf.private_key_and_cert_chain_pem.write_to_path(self.file)
        self.query = f"ssl_ca_certs={self.authority_file}"
        self.redis_settings = {
            "tls_cert_file": self.file,
            "tls_key_file": self.file,
            "tls_ca_cert_file": self.authority_file,
            "tls_auth_clients": "no",
            "tls_replication": "yes",
        }


class PostgresServer(_Server):
    def fresh_url(self):
        """An empty database."""
        name = f"store_{next(self._numbers)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def run(self, statement):
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchone()[0] if cursor.description else None

    def become_standby_of(self, primary):
        """Starts a server that is down, with a copy of the primary's data in place of its own."""
        self.password = primary.password
        shutil.rmtree(self._data / "data")
        options = "-D data --write-recovery-conf --checkpoint fast --no-sync --no-manifest -d"
        self._run_tool("pg_basebackup", *options.split(), primary._url("postgres"))
        self.start()

    def _url(self, database):
        return f"postgresql://agentcron:{self.password}@127.0.0.1:{self.port}/{database}"

    def _prepare(self, cleanup):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        initdb = Path(_find("initdb", *debian, package="postgresql")).resolve()
        self._binary = initdb.with_name("postgres")
        # PostgreSQL refuses to run as root, and no other user can enter root's test directories.
        is_root = os.geteuid() == 0
        self._data = Path(tempfile.mkdtemp("-postgres", dir="/tmp" if is_root else self.directory))
        cleanup.callback(shutil.rmtree, self._data)
        (self._data / "password").write_text(self.password)
        if is_root:
            user = pwd.getpwnam("nobody")
            self._run_as = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
            for path in (self._data, self._data / "password"):
                os.chown(path, user.pw_uid, user.pw_gid)
        options = "-D data -U agentcron --pwfile password -A scram-sha-256 -E UTF8 --no-locale -N"
        self._run_tool("initdb", *options.split())

    def _run_tool(self, name, *arguments):
        subprocess.run(
            [self._binary.with_name(name), *arguments],
            check=True,
            stdout=subprocess.DEVNULL,
            cwd=self._data,
            **self._run_as,
        )

    def _command(self):
        settings = {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": "",
        } | self.settings
        return [self._binary, "-D", "data", *(f"--{k}={v}" for k, v in settings.items())]

    def _answers(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self._url("postgres")):
            return True

    def _stop(self):
        # Unlike SIGKILL, an immediate shutdown gives the shared memory back.
        if self._process:
            self._process.send_signal(signal.SIGQUIT)
            self._process.wait(PATIENCE_SEC)


def _find(program, *directories, package):
    path = os.pathsep.join([*map(str, directories), *os.get_exec_path()])
    if found := shutil.which(program, path=path):
        return found
    raise RuntimeError(f"{program} is missing. Install {package}, as .ci/run does.")


def _free_port():
    """Below the ephemeral range, so that no outgoing connection takes it during a restart."""
    while True:
        port = random.SystemRandom().randrange(15_000, 32_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def _signal(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def _wait_for_status(process, status):
    with suppress(psutil.NoSuchProcess):
        while process.status() not in (status, psutil.STATUS_ZOMBIE):
            time.sleep(0.002)
