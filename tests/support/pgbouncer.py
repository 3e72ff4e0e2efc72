"""A private PgBouncer in transaction mode. Its other settings are the defaults."""

from tests.support.servers import PostgresServer, _find, _Server


class PgBouncer(PostgresServer):
    """It stands in for `behind`, a running `PostgresServer`."""

    def __init__(self, behind, **settings):
        super().__init__(behind.directory, **settings)
        self.behind, self.password = behind, behind.password

    def fresh_url(self):
        return self._url(self.behind.fresh_url().rpartition("/")[2])

    def _prepare(self, cleanup):
        self._binary = _find("pgbouncer", "/usr/sbin", package="pgbouncer")
        # It refuses to run as root too.
        self._data, self._run_as = self.behind._data, self.behind._run_as

    def _command(self):
        users, configuration = self._data / "users", self._data / f"pgbouncer-{self.port}.ini"
        users.write_text(f'"agentcron" "{self.password}"\n')
        settings = {
            "pool_mode": "transaction",
            "listen_addr": "127.0.0.1",
            "listen_port": self.port,
            "unix_socket_dir": "",
            "auth_file": users,
        } | self.settings
        configuration.write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.behind.port}\n[pgbouncer]\n"
            + "".join(f"{name} = {value}\n" for name, value in settings.items())
        )
        return [self._binary, configuration]

    _stop = _Server._stop
