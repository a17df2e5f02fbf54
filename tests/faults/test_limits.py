"""Each limit, at its real size where it has one, refuses by name in a process with little memory."""

import zlib
from itertools import chain, repeat
from threading import Event

import pytest

from inspector.limits import IMPORT_BYTES, MIB
from tests.faults.capped import MEMORY_BYTES, capped, mrtr
from tests.support.scripted import SSE_HEAD, asks, http, scripted

JSON_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n"
TOO_LARGE = "limit of 64 MiB"


@pytest.fixture
def call(tmp_path):
    def run(reply, *options):
        with scripted() as server:
            server.on("tools/call", reply)
            return mrtr("call", "echo", "-t", server.url, "--data-dir", tmp_path, *options)

    return run


def endless(head, piece):
    return chain([head], repeat(piece * (MIB // len(piece))))


@pytest.fixture(scope="module")
def packed_gibibyte():
    """Only its start is valid, which is all that may be read. After a full flush, blocks stand alone."""
    packer = zlib.compressobj(wbits=31)
    first, block = (packer.compress(b"x" * MIB) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + block * 1023


def test_the_cap_holds():
    with pytest.raises(MemoryError):
        capped(bytearray, MEMORY_BYTES)


@pytest.mark.parametrize(
    ("head", "piece"),
    [(JSON_HEAD, b"["), (SSE_HEAD + b"data: ", b"x"), (SSE_HEAD, b"data: " + b"x" * 1000 + b"\n")],
    ids=["json", "one line of an event", "many lines of an event"],
)
def test_an_endless_message_over_http(call, head, piece):
    code, output = call(endless(head, piece))
    assert (code, TOO_LARGE in output) == (3, True), output


def test_an_endless_line_on_stdio(tmp_path):
    code, output = mrtr("list", "--data-dir", tmp_path, "--protocol", "2026-07-28", "--", "cat", "/dev/zero")
    assert (code, TOO_LARGE in output) == (3, True), output


def test_a_compressed_reply(call, packed_gibibyte):
    code, output = call(http(packed_gibibyte, Content_Encoding="gzip"))
    assert (code, TOO_LARGE in output) == (3, True), output


def test_a_reply_that_is_compressed_twice(call, packed_gibibyte):
    twice = http(zlib.compress(packed_gibibyte, wbits=31), Content_Encoding="gzip, gzip")
    code, output = call(twice, "--timeout", 5)
    assert "not JSON" in output, (code, output)


def test_a_huge_file(tmp_path):
    with (file := tmp_path / "huge.json").open("wb") as sparse:
        sparse.truncate(8 * IMPORT_BYTES)
    code, output = mrtr("import", file, "--data-dir", tmp_path)
    assert (code, "huge.json is larger than the limit of 256 MiB" in output) == (2, True), output


@pytest.mark.parametrize("opening", ["/* ", '\\"'], ids=["comment", "string"])
def test_a_config_that_opens_without_end(tmp_path, opening):
    (file := tmp_path / "mcp.json").write_text('{"servers": {]' + opening * (250_000 // len(opening)))
    code, output = mrtr("import", file, "--data-dir", tmp_path)
    assert (code, "mcp.json is cut off or is not JSON" in output) == (2, True), output


def test_nesting(call, tmp_path):
    deep = b"[" * MIB + b"]" * MIB
    assert "limit of 200 levels" in call(http(deep))[1]
    (file := tmp_path / "deep.json").write_bytes(deep)
    assert "nested deeper than the limit" in mrtr("import", file, "--data-dir", tmp_path)[1]


def test_endless_rounds(call):
    code, output = call(lambda request: asks(str(request.message["id"])), "--max-rounds", 3)
    assert (code, "limit of 3 rounds" in output) == (1, True), output


def test_silence(call):
    code, output = call([Event()], "--timeout", 1)
    assert (code, "silent for the limit of 1 s" in output) == (3, True), output


def test_progress_without_end(call):
    code, output = call(lambda request: repeat(request.progress(1)), "--max-time", 0.3)
    assert (code, "limit of 0.3 s in all" in output) == (3, True), output[-1000:]


def test_a_probe_that_is_never_answered(tmp_path):
    with scripted() as server:
        server.on("server/discover", [Event()])
        code, output = mrtr("list", "-t", server.url, "--data-dir", tmp_path, "--timeout", 0.2)
        assert server.received("initialize")
    assert (code, "silent for" in output, "0.2 s" in output) == (3, True, True), output
