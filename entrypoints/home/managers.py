"""What keeps the service running and brings it back after a reboot: systemd, launchd or none."""

import os
import plistlib
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

import platformdirs

from agentcron.entrypoints.config.home import Home
from agentcron.entrypoints.config.variables import KNOWN_NAMES

COMMAND = (sys.executable, "-P", "-m", "agentcron", "up", "--foreground")
STOP_WITHIN_SEC = 60
_FINDS_THE_FOLDERS = ("HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME")


class Manager(Protocol):
    name: str | None

    def start(self, home: Home) -> str | None:
        """Have the service started. Returns what to say about reboots, or None if it cannot."""

    def stop(self) -> None:
        """Ask it to stop, if this manager has it, and never to start again."""


class Systemd:
    name: str | None = "systemd"
    _UNIT = "agentcron.service"

    @property
    def file(self) -> Path:
        return platformdirs.user_config_path("systemd") / "user" / self._UNIT

    def start(self, home: Home) -> str | None:
        if not self._run("show-environment"):
            return None
        _write(self.file, systemd_unit(COMMAND, _folder_variables(), home.log).encode())
        steps = (["daemon-reload"], ["enable", self._UNIT], ["restart", self._UNIT])
        if not all(self._run(*step) for step in steps):
            self.stop()
            return None
        if _succeeds("loginctl", "--no-ask-password", "enable-linger"):
            return "systemd starts it again after a reboot."
        return (
            "systemd runs it while you are logged in. To have it run at all times: "
            "sudo loginctl enable-linger $USER"
        )

    def stop(self) -> None:
        if self.file.exists():
            self._run("disable", "--now", self._UNIT)
            self.file.unlink(missing_ok=True)
            self._run("daemon-reload")

    def _run(self, *arguments: str) -> bool:
        return _succeeds("systemctl", "--user", *arguments)


class Launchd:
    name: str | None = "launchd"
    LABEL = "agentcron"

    @property
    def file(self) -> Path:
        return Path.home() / "Library" / "LaunchAgents" / f"{self.LABEL}.plist"

    def start(self, home: Home) -> str | None:
        if not _succeeds("launchctl", "print", self._domain):
            return None
        self.stop()
        _write(self.file, launchd_plist(COMMAND, _folder_variables(), home.log))
        if _succeeds("launchctl", "bootstrap", self._domain, str(self.file)):
            return "launchd starts it again when you log in."
        self.stop()
        return None

    def stop(self) -> None:
        if self.file.exists():
            _succeeds("launchctl", "bootout", f"{self._domain}/{self.LABEL}")
            self.file.unlink(missing_ok=True)

    @property
    def _domain(self) -> str:
        return f"gui/{os.getuid()}"


class Detached:
    name: str | None = None

    def start(self, home: Home) -> str | None:
        environment = {name: text for name, text in os.environ.items() if name not in KNOWN_NAMES}
        with home.log.open("ab") as log:
            # A shell that exits at once, so that the service is nobody's child.
            subprocess.run(
                ["/bin/sh", "-c", '"$@" &', "sh", *COMMAND],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd="/",
                env=environment,
                start_new_session=True,
                check=True,
            )
        return (
            "Neither systemd nor launchd can keep it here, so it will not return after a reboot. "
            "Run `agentcron up` then."
        )

    def stop(self) -> None:
        pass


MANAGERS: Sequence[Manager] = (Systemd(), Launchd(), Detached())


def systemd_unit(command: Sequence[str], variables: Mapping[str, str], log: Path) -> str:
    def quoted(text: str) -> str:
        escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
        return f'"{escaped.replace("%", "%%")}"'

    program, *arguments = command
    words = [program, *(argument.replace("$", "$$") for argument in arguments)]
    lines = [
        "[Unit]",
        "Description=agentcron, an alarm clock for agents",
        "StartLimitIntervalSec=0",
        "[Service]",
        f"ExecStart={' '.join(map(quoted, words))}",
        *(f"Environment={quoted(f'{name}={text}')}" for name, text in variables.items()),
        f"StandardOutput=append:{str(log).replace('%', '%%')}",
        "Restart=on-failure",
        "RestartSec=10",
        "KillMode=mixed",  # Only the supervisor gets SIGTERM, and it stops the rest in order.
        f"TimeoutStopSec={STOP_WITHIN_SEC}",
        "[Install]",
        "WantedBy=default.target",
    ]
    return "\n".join(lines) + "\n"


def launchd_plist(command: Sequence[str], variables: Mapping[str, str], log: Path) -> bytes:
    return plistlib.dumps(
        {
            "Label": Launchd.LABEL,
            "ProgramArguments": list(command),
            "EnvironmentVariables": dict(variables),
            "StandardOutPath": str(log),
            "StandardErrorPath": str(log),
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ExitTimeOut": STOP_WITHIN_SEC,
            "ProcessType": "Interactive",  # Or macOS puts off its timers to save power.
        }
    )


def _folder_variables() -> dict[str, str]:
    return {name: os.environ[name] for name in _FINDS_THE_FOLDERS if os.environ.get(name)}


def _write(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)


def _succeeds(*command: str) -> bool:
    try:
        unused = subprocess.DEVNULL
        done = subprocess.run(command, stdin=unused, stdout=unused, stderr=unused, check=False)
    except OSError:
        return False
    return done.returncode == 0
