"""Sets each real program up in a home of its own, with the mock model and no telemetry."""

import json
import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import urllib3

from tests.presets.installing import installed

HERE = Path(__file__).parent
TOKEN = "the-agents-own-token-0123456789abcdef"
STARTS_WITHIN_SEC = 240


def environment_of(name, home, model):
    """All of a program's variables. Its proxy is the mock, which lets nothing out."""
    proxies = {f"{scheme}_proxy": model.url for scheme in ("http", "https")}
    proxies["no_proxy"] = "127.0.0.1,localhost"
    own = {"PATH": installed(name), "HOME": str(home), "TMPDIR": str(home), "DO_NOT_TRACK": "1"}
    return own | proxies | {key.upper(): value for key, value in proxies.items()}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


def claude(home, model_url):
    return {"ANTHROPIC_BASE_URL": model_url, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}


def codex(home, model_url):
    settings = f"""
        model_provider = "mock"
        check_for_update_on_startup = false
        analytics.enabled = false
        model_providers.mock = {{ name = "mock", base_url = "{model_url}/v1" }}
    """
    write(home / ".codex/config.toml", settings)
    return {}


def gemini(home, model_url):
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    }
    write(home / ".gemini/settings.json", settings)
    return {"GOOGLE_GEMINI_BASE_URL": model_url}


def opencode(home, model_url):
    provider = {"npm": "@ai-sdk/openai-compatible", "models": {"mock": {}}}
    provider["options"] = {"baseURL": f"{model_url}/v1", "apiKey": "unused"}
    settings = {"share": "disabled", "permission": {"bash": "ask"}, "provider": {"mock": provider}}
    write(home / ".config/opencode/opencode.json", settings)
    switches = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
    return {f"OPENCODE_DISABLE_{name}": "1" for name in switches} | {"npm_config_offline": "true"}


def hermes(home, model_url, port):
    settings = {
        "model": {"provider": "custom", "default": "mock", "base_url": f"{model_url}/v1"},
        "model_catalog": {"enabled": False},
        "security": {"allow_lazy_installs": False},
    }
    write(home / "config.yaml", settings)
    server = {"ENABLED": "true", "KEY": TOKEN, "HOST": "127.0.0.1", "PORT": str(port)}
    variables = {f"API_SERVER_{name}": value for name, value in server.items()}
    return ["hermes", "gateway", "run"], variables | {"HERMES_HOME": str(home)}


def openclaw(home, model_url, port):
    provider = {"baseUrl": f"{model_url}/v1", "apiKey": "unused", "api": "openai-completions"}
    provider["models"] = [
        {"id": "mock", "name": "mock", "compat": {"supportsUsageInStreaming": True}}
    ]
    gateway = {"mode": "local", "bind": "loopback", "port": port}
    gateway["auth"] = {"mode": "token", "token": TOKEN}
    gateway["http"] = {"endpoints": {"chatCompletions": {"enabled": True}}}
    settings = {
        "gateway": gateway,
        "models": {"providers": {"mock": provider}, "catalogRefresh": {"enabled": False}},
        "agents": {"defaults": {"model": {"primary": "mock/mock"}, "skipBootstrap": True}},
        "update": {"checkOnStart": False},
        "telemetry": {"enabled": False},
        "logging": {"file": str(home / "openclaw.log")},
    }
    write(home / ".openclaw/openclaw.json", settings)
    variables = {"OPENCLAW_NO_AUTO_UPDATE": "1", "OPENCLAW_DISABLE_BONJOUR": "1"}
    return ["openclaw", "gateway", "run"], variables


def langgraph(home, model_url, port):
    shutil.copy(HERE / "langgraph_agent.py", home / "agent.py")
    settings = {"dependencies": ["."], "graphs": {"agent": "./agent.py:graph"}}
    write(home / "langgraph.json", settings | {"auth": {"path": "./agent.py:auth"}})
    variables = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}
    command = ["langgraph", "dev", "--no-browser", "--no-reload", "--port", str(port)]
    return command, variables | {"MODEL_URL": model_url, "TOKEN": TOKEN}


def a2a(home, model_url, port):
    return ["python", HERE / "a2a_agent.py", str(port), TOKEN], {}


def ntfy(home, model_url, port):
    return ["ntfy", "serve", "--listen-http", f"127.0.0.1:{port}"], {}


COMMANDS = {it.__name__: it for it in (claude, codex, gemini, opencode)}
SERVERS = {it.__name__: it for it in (hermes, openclaw, langgraph, a2a, ntfy)}


@contextmanager
def serving(name, home, model):
    """Runs the server, and gives its origin."""
    environment = environment_of(name, home, model)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command, variables = SERVERS[name](home, model.url, port)
    log, url = home / "server.log", f"http://127.0.0.1:{port}"
    with log.open("w") as output:
        process = subprocess.Popen(
            command,
            cwd=home,
            env=environment | variables,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + STARTS_WITHIN_SEC
        while not _is_ready(url + ("/readyz" if name == "openclaw" else "/")):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()[-4000:]
            time.sleep(0.1)
        yield url
    finally:
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGTERM)
            process.wait(10)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _is_ready(url):
    with suppress(urllib3.exceptions.HTTPError):
        return urllib3.request("GET", url, retries=False, timeout=5).status < 500
    return False
