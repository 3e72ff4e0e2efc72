"""Makes a fixture in Redis's or PostgreSQL's own layout, with the code in the current directory.

python -m tests.release.make_server_fixture redis|postgres FOLDER
"""

import json
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import redis

from agentcron.adapters.storage.urls import open_store
from tests.release.make_fixture import fill, save_known
from tests.release.stage import Stage
from tests.support.servers import PostgresServer, RedisServer


def save_redis(url, folder):
    """As the commands that make each key again, one to a line, with bytes read as Latin-1."""
    with redis.Redis.from_url(url) as client, (folder / "redis.jsonl").open("w") as file:
        for key in sorted(client.keys()):
            for command in _commands(client, key):
                print(json.dumps([word.decode("latin-1") for word in command]), file=file)


def _commands(client, key):
    if client.type(key) == b"string":
        return [(b"SET", key, client.get(key))]
    if client.type(key) == b"hash":
        return [(b"HSET", key, *pair) for pair in sorted(client.hgetall(key).items())]
    members = client.zrange(key, 0, -1, withscores=True)
    return [(b"ZADD", key, b"%d" % score, member) for member, score in members]


def save_postgres(url, folder):
    options = ["--schema=agentcron", "--no-owner", "--inserts"]
    dump = subprocess.check_output(["pg_dump", *options, url], text=True)
    lines = dump.splitlines(keepends=True)
    # Only psql knows the commands that begin with a backslash.
    (folder / "postgres.sql").write_text("".join(it for it in lines if not it.startswith("\\")))


if __name__ == "__main__":
    kind, folder = sys.argv[1], Path(sys.argv[2])
    folder.mkdir()
    server, save = (RedisServer, save_redis) if kind == "redis" else (PostgresServer, save_postgres)
    with TemporaryDirectory() as scratch, server(scratch) as running:
        url = running.fresh_url()
        with closing(open_store(url)) as store:
            save_known(folder, fill(Stage(store))[-1])
        save(url, folder)
