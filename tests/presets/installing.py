"""Installs the real programs at the versions that the manual names, each once, in a cache."""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "agentcron" / "agents"
PACKAGES = {
    "node": ("conda", "nodejs=24"),
    "ntfy": ("conda", "ntfy=2.21.0"),
    "a2a": ("pip", "a2a-sdk[http-server]==1.4.1", "uvicorn"),
    "hermes": ("pip", "hermes-agent==0.19.0", "aiohttp"),
    "langgraph": ("pip", "langgraph-api==0.16.7", "langgraph-cli[inmem]==0.4.40"),
    "openclaw": ("npm", "openclaw@2026.9.6"),
    "claude": ("npm", "@anthropic-ai/claude-code@2.1.358"),
    "codex": ("npm", "@openai/codex@0.177.3"),
    "gemini": ("npm", "@google/gemini-cli@0.72.0"),
    "opencode": ("npm", "opencode-ai@1.19.5"),
}


def installed(name):
    """The PATH on which the program runs."""
    (client, *packages), folder = PACKAGES[name], CACHE / name
    path = installed("node") if client == "npm" else os.defpath
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        stamp, wanted = folder / "installed.txt", " ".join(packages)
        if not (stamp.exists() and stamp.read_text() == wanted):
            shutil.rmtree(folder, ignore_errors=True)
            _install(client, packages, folder, path)
            stamp.write_text(wanted)
    return f"{folder / ('node_modules/.bin' if client == 'npm' else 'bin')}:{path}"


def _install(client, packages, folder, path):
    if client == "conda":
        if not shutil.which("micromamba"):
            pytest.fail(f"Install micromamba, which fetches {packages[0]} from conda-forge.")
        command = ["micromamba", "create", "-qy", "--override-channels", "-c", "conda-forge", "-p"]
        subprocess.run([*command, folder, *packages], check=True)
    elif client == "pip":
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "-q", "--no-compile", *packages], check=True)
    else:
        command = ["npm", "install", "--no-audit", "--no-fund", "--prefix", folder, *packages]
        subprocess.run(command, env=os.environ | {"PATH": path}, check=True)
