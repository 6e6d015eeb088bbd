"""An HTTP proxy that prints each request, and plays the model hub itself, from the weights in /weights."""

import hashlib
import re
import shutil
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        wanted = re.fullmatch(r"http://hub\.invalid/(.+)/resolve/(\w+)/([\w.]+)", self.path)
        if not wanted:
            return self.send_error(502)
        repo, revision, name = wanted.groups()
        path = Path("/weights", repo, name)
        self.send_response(200)
        self.send_header("X-Repo-Commit", revision)
        self.send_header("ETag", hashlib.sha256(self.path.encode()).hexdigest())
        self.send_header("Content-Length", path.stat().st_size)
        self.end_headers()
        if self.command == "GET":
            with path.open("rb") as weights:
                shutil.copyfileobj(weights, self.wfile)
        return None

    do_HEAD = do_GET


if __name__ == "__main__":
    ThreadingHTTPServer(("", 3128), Hub).serve_forever()
