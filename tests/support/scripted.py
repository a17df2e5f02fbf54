"""A raw HTTP server on loopback whose replies a test scripts down to the byte.

    with scripted(tools=["echo"]) as server:
        server.on("tools/call", asks(state="one", name=form("Who?", name="string")), done("Hello"))
        ...  # use server.url
        assert server.received("tools/call")[1].params["requestState"] == "one"

A reply is a result (dict), raw bytes, a function from the `Request` to a reply, or a list or generator
of steps: bytes are written, an `Event` is waited for, a dict is sent as a server-sent event. The
connection closes after the last step, so `[]` hangs up and `[Event()]` stays silent.
"""

import json
import select
import socket
import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.client import HTTPMessage, parse_headers

WAIT_SECONDS = 30
SSE_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n"


@dataclass
class Request:
    verb: str
    path: str
    headers: HTTPMessage
    body: bytes
    # Set when the client hangs up while the reply waits for an event.
    abandoned: threading.Event = field(default_factory=threading.Event)

    @property
    def message(self):
        with suppress(ValueError):
            if isinstance(message := json.loads(self.body), dict):
                return message
        return {}

    @property
    def method(self):
        """The JSON-RPC method; else `response`, `GET` or `DELETE`."""
        if self.verb != "POST":
            return self.verb
        return self.message.get("method", self.headers["Mcp-Method"] or "response")

    @property
    def params(self):
        return self.message.get("params", {})

    def response(self, result):
        return {"jsonrpc": "2.0", "id": self.message.get("id"), "result": result}

    def progress(self, progress, **more):
        token = self.params["_meta"]["progressToken"]
        return notification("notifications/progress", progressToken=token, progress=progress, **more)


def http(body=b"", status=200, content_type="application/json", **headers):
    """A whole response. Underscores in header names become hyphens."""
    body = body if isinstance(body, bytes) else (body if isinstance(body, str) else json.dumps(body)).encode()
    fields = {"Content-Type": content_type, "Content-Length": len(body), "Connection": "close"}
    fields |= {name.replace("_", "-"): value for name, value in headers.items()}
    lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    return f"HTTP/1.1 {status} Scripted\r\n{lines}\r\n".encode() + body


def redirect(location, status=307):
    return http(status=status, Location=location)


def error(code, message, status=200, **data):
    body = {"code": code, "message": message} | ({"data": data} if data else {})
    return lambda request: http({"jsonrpc": "2.0", "id": request.message.get("id"), "error": body}, status)


def raw_result(text):
    """A result with exactly this JSON text."""
    return lambda request: http(
        f'{{"jsonrpc":"2.0","id":{json.dumps(request.message["id"])},"result":{text}}}'
    )


def notification(method, **params):
    return {"jsonrpc": "2.0", "method": method, "params": params}


def done(text="Done", **more):
    return {"resultType": "complete", "content": [{"type": "text", "text": text}], **more}


def asks(state=..., **requests):
    """A result that needs input; each keyword is a key of inputRequests."""
    result = {"resultType": "input_required"} | ({"inputRequests": requests} if requests else {})
    return result if state is ... else result | {"requestState": state}


def form(message, /, **fields):
    """A form elicitation. Each field is a schema or the name of a type."""
    properties = {name: {"type": each} if isinstance(each, str) else each for name, each in fields.items()}
    schema = {"type": "object", "properties": properties}
    return {"method": "elicitation/create", "params": {"message": message, "requestedSchema": schema}}


def tool(name, /, **properties):
    return {"name": name, "inputSchema": {"type": "object", "properties": properties}}


class Scripted(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, tls):
        super().__init__(("127.0.0.1", 0), None)
        self.origin = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_address[1]}"
        self.url = f"{self.origin}/mcp"
        self.requests = []
        self.stopping = threading.Event()
        self._tls = tls
        self._replies = {}
        self._arrived = threading.Condition()

    def on(self, method_or_path, *replies):
        """Each request takes the next reply, and the last one repeats. A path wins over a method."""
        self._replies[method_or_path] = list(replies)

    def received(self, method, at_least=0):
        """The requests with this method, once there are enough of them."""

        def matching():
            return [request for request in self.requests if request.method == method]

        with self._arrived:
            arrived = self._arrived.wait_for(lambda: len(matching()) >= at_least, WAIT_SECONDS)
            assert arrived, f"fewer than {at_least} {method} requests came"
            return matching()

    def serve_until_stopped(self):
        """`serve_forever` would poll, and so be either busy or slow to stop."""
        while not self.stopping.is_set():
            self.handle_request()

    def stop(self):
        self.stopping.set()
        with suppress(OSError):
            socket.create_connection(self.server_address).close()

    def finish_request(self, connection, _):
        # Clients hang up and refuse certificates on purpose.
        with suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self._tls.wrap_socket(connection, server_side=True) if self._tls else connection as stream:
                if request := _read_request(stream):
                    self._play(stream, request, self._next_reply(request))

    def _next_reply(self, request):
        with self._arrived:
            self.requests.append(request)
            self._arrived.notify_all()
            replies = self._replies.get(request.path) or self._replies.get(request.method)
            if not replies:
                return error(-32601, "Method not found", 404)
            return replies.pop(0) if len(replies) > 1 else replies[0]

    def _play(self, stream, request, reply):
        while callable(reply):
            reply = reply(request)
        if isinstance(reply, dict):
            reply = http(request.response(reply))
        started = False
        for step in [reply] if isinstance(reply, bytes) else reply:
            if isinstance(step, threading.Event):
                if not self._wait(stream, request, step):
                    return
                continue
            if isinstance(step, dict):
                message = step if "jsonrpc" in step else request.response(step)
                step = (b"" if started else SSE_HEAD) + f"data: {json.dumps(message)}\n\n".encode()
            stream.sendall(step)
            started = True

    def _wait(self, stream, request, gate):
        while not gate.wait(0.01):
            if select.select([stream], [], [], 0)[0]:
                request.abandoned.set()
            if request.abandoned.is_set() or self.stopping.is_set():
                return False
        return True


def _read_request(stream):
    with stream.makefile("rb") as reader:
        if not reader.peek(1)[:1].isalpha():
            stream.sendall(http("Not HTTP", 400, "text/plain"))
            return None
        verb, path = reader.readline().decode().split()[:2]
        headers = parse_headers(reader)
        return Request(verb, path, headers, reader.read(int(headers.get("Content-Length", 0))))


@contextmanager
def scripted(tools=("echo",), prompts=None, resources=None, ca=None):
    """Tools are names or whole definitions. With a `trustme.CA` it speaks TLS."""
    tls = None
    if ca:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        ca.issue_cert("127.0.0.1").configure_cert(tls)
    tools = [tool(each) if isinstance(each, str) else each for each in tools]
    lists = {"tools": tools, "prompts": prompts, "resources": resources}
    offered = {name: entries for name, entries in lists.items() if entries is not None}
    complete = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
    greeting = {
        "supportedVersions": ["2026-07-28"],
        "capabilities": {name: {} for name in offered},
        "_meta": {"io.modelcontextprotocol/serverInfo": {"name": "scripted", "version": "1"}},
    }
    with Scripted(tls) as server:
        server.on("server/discover", complete | greeting)
        for name, entries in offered.items():
            server.on(f"{name}/list", complete | {name: entries})
        serving = threading.Thread(target=server.serve_until_stopped, daemon=True)
        serving.start()
        try:
            yield server
        finally:
            server.stop()
            serving.join()
