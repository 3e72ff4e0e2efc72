"""Redis and PostgreSQL with replicas. Each is a context manager, and both fail over alike."""

from contextlib import ExitStack, suppress

import redis

from tests.support.servers import PostgresServer, RedisServer, SentinelServer
from tests.support.service import eventually

PRIMARY_NAME = "jobs"


class _Replicated:
    def __enter__(self):
        with ExitStack() as self._stack:
            self._start()
            self.wait_until_whole()
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()


class ReplicatedRedis(_Replicated):
    """A primary, its replicas and their Sentinels."""

    def __init__(
        self,
        directory,
        *,
        replicas=2,
        sentinels=3,
        down_after_ms=2000,
        server_class=RedisServer,
        sentinel_password="",
        tls=None,
    ):
        self._down_after_ms, self._tls = down_after_ms, tls
        self.primary, *self.replicas = [
            server_class(directory, tls=tls, repl_diskless_sync_delay=0)
            for _ in range(1 + replicas)
        ]
        self.sentinels = [
            SentinelServer(directory, tls=tls, password=sentinel_password) for _ in range(sentinels)
        ]

    def url(self, *options, database=0):
        hosts = ",".join(f"127.0.0.1:{sentinel.port}" for sentinel in self.sentinels)
        scheme, tls = ("rediss", [self._tls.query]) if self._tls else ("redis", [])
        address = f":{self.primary.password}@{hosts}/{PRIMARY_NAME}/{database}"
        return f"{scheme}+sentinel://{address}?{'&'.join([*tls, *options])}".rstrip("?")

    def cut_replication(self):
        for replica in self.replicas:
            replica.call("CONFIG", "SET", "masterauth", "wrong")
            replica.call("CLIENT", "KILL", "TYPE", "master")

    def mend_replication(self):
        for replica in self.replicas:
            replica.call("CONFIG", "SET", "masterauth", replica.password)

    def promote(self):
        """Returns once the Sentinels have done it."""
        self.mend_replication()
        self.primary = eventually(lambda: next(filter(_is_primary, self.replicas), None))
        self.replicas.remove(self.primary)

    def protect_primary(self):
        """The Sentinels see to it that the other replica follows."""

    def rejoin(self, server):
        self._follow_primary(server)
        server.start()
        self.replicas.append(server)

    def wait_until_whole(self):
        self._wait_for_replicas()
        eventually(lambda: all(map(self._knows_everyone, self.sentinels)))

    def _start(self):
        for server in [self.primary, *self.replicas]:
            server.password = server.settings["masterauth"] = self.primary.password
            if server is not self.primary:
                self._follow_primary(server)
            self._stack.enter_context(server)
        self._wait_for_replicas()  # A Sentinel looks for more only every 10 s.
        for sentinel in self.sentinels:
            quorum = len(self.sentinels) // 2 + 1
            sentinel.configuration = (
                f"sentinel monitor {PRIMARY_NAME} 127.0.0.1 {self.primary.port} {quorum}\n"
                f"sentinel auth-pass {PRIMARY_NAME} {self.primary.password}\n"
                f"sentinel down-after-milliseconds {PRIMARY_NAME} {self._down_after_ms}\n"
                f"sentinel failover-timeout {PRIMARY_NAME} 5000\n"
            )
            self._stack.enter_context(sentinel)

    def _follow_primary(self, server):
        server.settings["replicaof"] = ("127.0.0.1", self.primary.port)

    def _wait_for_replicas(self):
        # A replica says that its link is up as much as a second before it is sent anything.
        for replica in self.replicas:
            eventually(lambda it=replica: it.call("INFO").get("master_link_status") == "up")
        self.primary.call("PUBLISH", "test", "")
        sent = self.primary.call("INFO")["master_repl_offset"]
        for replica in self.replicas:
            eventually(lambda it=replica: it.call("INFO")["slave_repl_offset"] >= sent)

    def _knows_everyone(self, sentinel):
        primary = sentinel.call("SENTINEL MASTERS")[PRIMARY_NAME]
        well = {
            replica["port"]
            for replica in sentinel.call("SENTINEL SLAVES", PRIMARY_NAME)
            if replica["flags"] == "slave" and replica["master-link-status"] == "ok"
        }
        return (
            (primary["port"], primary["flags"]) == (self.primary.port, "master")
            and primary["num-other-sentinels"] == len(self.sentinels) - 1
            and well == {replica.port for replica in self.replicas}
        )


def _is_primary(server):
    with suppress(redis.ConnectionError):  # A promotion hangs up on every client.
        return server.call("ROLE")[0] == "master"


class ReplicatedPostgres(_Replicated):
    """A primary, a standby, and a spare host that becomes the standby after a promotion."""

    def __init__(self, directory, *, synchronous=True):
        names = "*" if synchronous else ""
        servers = [PostgresServer(directory, synchronous_standby_names=names) for _ in range(3)]
        self.primary, self._standby, self._spare = servers
        self._ports = [server.port for server in servers]

    def url(self):
        hosts = ",".join(f"127.0.0.1:{port}" for port in self._ports)
        login = f"agentcron:{self.primary.password}"
        return f"postgresql://{login}@{hosts}/postgres?target_session_attrs=read-write"

    def cut_replication(self):
        self._standby.run("ALTER SYSTEM SET primary_conninfo = ''")
        self._standby.run("SELECT pg_reload_conf()")

    def promote(self):
        assert self._standby.run("SELECT pg_promote()")
        self.primary, self._standby, self._spare = self._standby, self._spare, None

    def protect_primary(self):
        """No write is confirmed until there is a standby again."""
        self._standby.become_standby_of(self.primary)

    def rejoin(self, server):
        self._spare = server

    def wait_until_whole(self):
        streaming = "SELECT count(*) FROM pg_stat_replication WHERE state = 'streaming'"
        eventually(lambda: self.primary.run(streaming))

    def _start(self):
        for server in (self.primary, self._standby, self._spare):
            self._stack.enter_context(server)
        self._spare.kill()
        self._standby.kill()
        self.protect_primary()
