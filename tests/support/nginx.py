"""The nginx sample, with only its ports and paths changed, in front of a service."""

import os
import pwd
import socket
import ssl
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import trustme

from tests.support.servers import _find, _free_port
from tests.support.service import CHECKOUT, eventually

# The sample must undo those of these that would harm the service.
MAIN_CONFIGURATION = """
daemon off;
pid nginx.pid;
error_log main.error.log;
events {}
http {
    access_log main.access.log;
    gzip on;
    gzip_types *;
    proxy_read_timeout 1s;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    scgi_temp_path scgi;
    uwsgi_temp_path uwsgi;
    include sample.conf;
}
"""


class Nginx(ExitStack):
    """A context manager, which knows its URL before it starts."""

    def __init__(self, user=None):
        super().__init__()
        self.port, self.plain_port = _free_port(), _free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.tls = ssl.create_default_context()
        self._user = user and pwd.getpwnam(user)
        # Root's nginx runs its workers as another user, who cannot enter pytest's directories.
        self._directory = Path(
            self.enter_context(tempfile.TemporaryDirectory("-nginx", dir="/tmp"))
        )
        self._directory.chmod(0o711)

    def start(self, upstream):
        self._write_files(upstream)
        run_as = {}
        if user := self._user:
            run_as = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
            for path in (self._directory, *self._directory.iterdir()):
                os.chown(path, user.pw_uid, user.pw_gid)
        program = _find("nginx", "/usr/sbin", package="nginx")
        options = ["-p", self._directory, "-c", "nginx.conf", "-e", "main.error.log"]
        process = self.enter_context(subprocess.Popen([program, *options], **run_as))
        self.callback(process.terminate)

        def listens():
            assert process.poll() is None, self.logs
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
                return True

        eventually(listens)

    @property
    def logs(self):
        return "".join(path.read_text() for path in self._directory.glob("*.log"))

    def _write_files(self, upstream):
        authority = trustme.CA()
        authority.configure_trust(self.tls)
        certificate = authority.issue_cert("127.0.0.1")
        certificate.cert_chain_pems[0].write_to_path(self._directory / "fullchain.pem")
        certificate.private_key_pem.write_to_path(self._directory / "privkey.pem")
        sample = (CHECKOUT / "docs/deploy/nginx.conf").read_text()
        for theirs, ours in {
            "listen 80;": f"listen 127.0.0.1:{self.plain_port};",
            "listen 443 ": f"listen 127.0.0.1:{self.port} ",
            "listen [::]": "# ",
            "127.0.0.1:8080;": f"{upstream};",
            "/etc/ssl/agentcron": str(self._directory),
            "/var/log/nginx": str(self._directory),
        }.items():
            assert theirs in sample
            sample = sample.replace(theirs, ours)
        (self._directory / "sample.conf").write_text(sample)
        (self._directory / "nginx.conf").write_text(MAIN_CONFIGURATION)
