"""python -m tests.benchmarks.scripted_receiver LOG PORT HOST...

Answers /slow/… after two seconds, /dead/… never, and anything else at once. It logs each
trigger, in nginx's format.
"""

import asyncio
import json
import socket
import sys
import time
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

SLOW_SEC = 2


async def answer(log, reader, writer):
    with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            head = await reader.readuntil(b"\r\n\r\n")
            arrived_sec = time.time()
            request_line, *lines = head.decode().lower().strip().split("\r\n")
            path, headers = request_line.split()[1], dict(line.split(": ", 1) for line in lines)
            body = await reader.readexactly(int(headers["content-length"]))
            reply = b""
            if headers["x-cronjob-event"] == "url_verification":
                reply = json.dumps({"challenge": json.loads(body)["challenge"]}).encode()
            else:
                log.write(f"{arrived_sec:.6f} {path} {headers['x-cronjob-delivery-id']}\n")
            if path.startswith("/dead/"):
                continue
            if path.startswith("/slow/"):
                await asyncio.sleep(SLOW_SEC)
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(reply), reply))


async def serve(log, port, hosts):
    for host in hosts:
        listener = socket.create_server((host, port))
        await asyncio.start_server(partial(answer, log), sock=listener, backlog=1024)
    await asyncio.Event().wait()


if __name__ == "__main__":
    with Path(sys.argv[1]).open("a", buffering=1) as arrivals:
        asyncio.run(serve(arrivals, int(sys.argv[2]), sys.argv[3:]))
