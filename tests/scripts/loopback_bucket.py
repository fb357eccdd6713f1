"""A folder served on loopback as a bucket that gcsfs can read. It counts the bytes that it sends."""

import base64
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit


class Bucket(ThreadingHTTPServer):
    daemon_threads, request_queue_size = True, 256

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Requests)
        self.folder, self.sent = Path(folder), []
        self.status_for = lambda name: None  # an error to answer a download with
        address = f"127.0.0.1:{self.server_port}"
        # With these, gcsfs asks no other address for anything.
        self.variables = {
            "STORAGE_EMULATOR_HOST": f"http://{address}",
            "FSSPEC_GS_TOKEN": "anon",
            "FSSPEC_GCS_TOKEN": "anon",
        }
        self.variables |= {"NO_GCE_CHECK": "true", "GCSFS_NO_TELEMETRY": "1"}
        self.variables |= dict.fromkeys(("GCE_METADATA_HOST", "GCE_METADATA_IP"), address)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_):
        """A client that was killed is no fault."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Requests(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def log_message(self, *_):
        pass

    def send(self, status, content):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Length", len(content))
        self.end_headers()
        self.wfile.write(content)

    def described(self, path):
        digest = base64.b64encode(hashlib.md5(path.read_bytes()).digest()).decode()
        name = path.relative_to(self.server.folder).as_posix()
        return {"kind": "storage#object", "bucket": "b", "name": name, "size": path.stat().st_size, "md5Hash": digest}

    def do_GET(self):
        url, folder = urlsplit(self.path), self.server.folder
        query, name = dict(parse_qsl(url.query)), unquote(url.path.partition("/b/b/o")[2].lstrip("/"))
        if not name:
            files = (self.described(path) for path in sorted(folder.rglob("*")) if path.is_file())
            items = [file for file in files if file["name"].startswith(query.get("prefix", ""))]
            return self.send(200, {"kind": "storage#objects", "items": items})
        is_download = query.get("alt") == "media"
        if status := 404 if not (folder / name).is_file() else is_download and self.server.status_for(name):
            return self.send(status, {"error": {"code": status, "message": "refused"}})
        if not is_download:
            return self.send(200, self.described(folder / name))
        first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
        self.server.sent.append(len(content := (folder / name).read_bytes()[first : last + 1]))
        return self.send(206, content)
