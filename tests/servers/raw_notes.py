"""Keeps notes in a file beside its code. It serves stdio, or HTTP on the port that it is given."""

import json
import os
import subprocess
import sys
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

NOTES = Path(__file__).resolve().with_name("notes.txt")
VERSION = "first"


def call(name):
    if name == "die":
        print("Out of ink", file=sys.stderr, flush=True)
        os._exit(3)
    if name == "add":
        NOTES.write_text(NOTES.read_text() + "x")
    if name == "spawn":
        return subprocess.Popen([sys.executable, "-c", "import signal; signal.pause()"]).pid
    if name == "crash":
        raise KeyError("no such note")
    return {"notes": NOTES.read_text(), "pid": os.getpid(), "version": VERSION, "cwd": str(Path.cwd())}


def reply_to(request):
    result = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
    if request["method"] == "server/discover":
        result |= {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
    elif request["method"] == "tools/list":
        names = ("add", "read", "spawn", "crash", "die")
        result["tools"] = [{"name": name, "inputSchema": {"type": "object"}} for name in names]
    else:
        try:
            result["content"] = [{"type": "text", "text": json.dumps(call(request["params"]["name"]))}]
        except KeyError:
            traceback.print_exc()
            result |= {"content": [{"type": "text", "text": "Error"}], "isError": True}
    return json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result})


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        print("Serving", request["method"])
        body = reply_to(request).encode()
        self.send_response_only(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if sys.argv[1:]:
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
for line in sys.stdin:
    print(reply_to(json.loads(line)), flush=True)
