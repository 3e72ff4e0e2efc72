"""The least that a webhook must do: echo the challenge, and answer triggers with a 2xx.

A real one also checks the signature: see docs/how-to/webhooks.md.
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        print(json.dumps(event), flush=True)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(event.get("challenge", "").encode())


HTTPServer(("127.0.0.1", int(sys.argv[1])), Webhook).serve_forever()
