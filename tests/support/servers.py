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

import psutil
import psycopg
import redis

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
    def fresh_url(self):
        """An empty database."""
        url = self._url(next(self._numbers) % REDIS_DATABASES)
        with redis.Redis.from_url(url) as client:
            client.flushdb()
        return url

    def _url(self, database):
        return f"redis://:{self.password}@127.0.0.1:{self.port}/{database}"

    def _prepare(self, cleanup):
        self._binary = _find("redis-server", package="redis-server")
        self._data = self.directory / f"redis-{self.port}"
        self._data.mkdir()

    def _command(self):
        settings = {
            "bind": "127.0.0.1",
            "port": self.port,
            "requirepass": self.password,
            "databases": REDIS_DATABASES,
            "appendonly": "yes",
            "appendfsync": "always",
            "save": "",
        } | {name.replace("_", "-"): value for name, value in self.settings.items()}
        words = (word for name, value in settings.items() for word in (f"--{name}", str(value)))
        return [self._binary, *words]

    def _answers(self):
        with suppress(redis.RedisError), redis.Redis.from_url(self._url(0)) as client:
            return client.ping()


class SentinelServer(RedisServer):
    """It watches nothing, and has no password."""

    def _url(self, database):
        return f"redis://127.0.0.1:{self.port}/{database}"

    def _command(self):
        configuration = self._data / "sentinel.conf"
        configuration.write_text(f"bind 127.0.0.1\nport {self.port}\n")
        return [self._binary, configuration, "--sentinel"]


class PostgresServer(_Server):
    def fresh_url(self):
        """An empty database."""
        name = f"store_{next(self._numbers)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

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
        subprocess.run(
            [initdb, *options.split()],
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
    raise RuntimeError(f"{program} is missing. On Debian or Ubuntu: apt-get install {package}")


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
