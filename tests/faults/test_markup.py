"""Whatever a server says stays text, wherever it is shown."""

import json
import os
import re
import subprocess
import unicodedata
from collections import Counter
from urllib.parse import parse_qs, urlsplit
from xml.etree import ElementTree

import pytest

from inspector.protocol.curl import curl_command
from inspector.protocol.model import Frame, Http, Server, new_id
from inspector.web import urls
from tests.faults.markup import MARKUP, PROMPT, RESOURCE, STDIO, TAGS, TOOL, Document, script
from tests.support.pages import Driver, checked
from tests.support.scripted import done, scripted, tool

CASES = ("asks", "error", "page", "task")


@pytest.fixture
def server():
    with scripted([TOOL, tool("plain", case={"type": "string"})], [PROMPT], [RESOURCE]) as started:
        script(started)
        yield started


def missing(places, text):
    return [place for place in places.split() if f"{place}<mark-up" not in text]


def test_live_markup_is_noticed():
    for html in ("<p>{}</p>", '<p title="{}">', "<p title='{}'>", "<textarea>{}</textarea>", "<!--{}-->"):
        assert Document(html.format(MARKUP)).alive


async def crawl(user, waiting):
    """Each page that links lead to, but only one of each kind."""
    pages, kinds = {}, Counter()
    while waiting:
        url = waiting.pop(0)
        path, query = urlsplit(url).path, parse_qs(urlsplit(url).query)
        # Rounds differ in what they show. What else a conversation offers is alike for all.
        is_round = re.search(r"/rounds/\w+(/edit)?$", path)
        kind = (
            path if is_round else re.sub(r"[0-9a-f]{10}", "", path),
            *query,
            *query.get("pane", ()),
            *query.get("name", ()),
        )
        kinds[kind] += 1
        if kinds[kind] > 1 or path.startswith(("/static", "/servers/playground")):
            continue
        response = await user.get(url)
        assert response.status_code < 500, url
        if "text/html" in response.headers["content-type"]:
            pages[url] = Document(response.text)
            waiting += pages[url].links
        else:
            assert response.headers["content-disposition"].startswith("attachment"), url
    return pages


@pytest.mark.anyio
async def test_every_page(bench, user, server):
    saved = await bench.store.servers.save(Server("mine", server.url))
    dying = await bench.store.servers.save(Server("dying", command=STDIO, protocol="2026-07-28"))
    await bench.connect(saved)
    driver, posted = Driver(bench, user, saved), [await user.post(f"/servers/{dying.id}/connect")]

    async def call(name, **typed):
        url = urls.entry(saved.id, "tool", name)
        fields = await driver.fields(url, **typed) | {"do": "force", "draft": new_id()}
        posted.append(await user.post(url, data=fields))
        return await driver.settled(fields["draft"])

    for case in CASES:
        await call("plain", case=case)
    conversation = await call(TOOL["name"])
    form_url = urls.round(conversation.rounds[0])
    for do in ("send", "json", "force"):
        posted.append(await user.post(f"{form_url}/send", data=await driver.fields(form_url) | {"do": do}))
    conversation = await driver.settled(conversation.id)
    replayed = await driver.replay(conversation)
    check = await checked(driver, await user.get(urls.new_check(conversation.rounds[-1])))
    report = await user.get(urls.check(check))
    await bench.store.history.delete(check)
    for kind in ("html", "mermaid"):
        chosen = {f"conversation.{conversation.id}": "on", "format": kind}
        posted.append(await user.post("/export/preview", data=chosen))

    comparison = urls.compare(conversation.rounds[-1], replayed.rounds[-1])
    pages = await crawl(user, [urls.server(saved.id), urls.server(dying.id), "/history", comparison])
    pages |= {f"{at} {each.url}": Document(each.text) for at, each in enumerate([*posted, report])}
    assert {url: page.alive for url, page in pages.items() if page.alive} == {}
    for part in (
        "/call?",
        "pane=raw",
        "pane=state",
        "pane=findings",
        "/edit",
        "/traffic",
        "/history",
        "/compare",
        "/checks/",
        "/export",
    ):
        assert any(part in url and "<mark-up" in page.text for url, page in pages.items()), part
    places = """tool-name tool-title tool-description prompt-name argument-name resource-name template-name
        server-name version instructions field label hint enum-name option tick mode message ask state
        state-name system url method result structured log progress error body header task status task-error
        stderr"""
    assert missing(places, "".join(page.text for page in pages.values())) == []


def test_the_terminal_and_the_files(mrtr, server, tmp_path):
    target, traces = ("-t", server.url), [tmp_path / f"{case}.mrtr.json" for case in ("good", *CASES)]
    runs = [mrtr("list", *target), mrtr("list", "--json", *target), mrtr("list", "--", *STDIO, code=3)]
    runs.append(mrtr("call", TOOL["name"], "--auto", "--save", traces[0], *target))
    for case, trace in zip(CASES, traces[1:], strict=True):
        arguments = ("--args", json.dumps({"case": case}), "--save", trace)
        runs.append(mrtr("call", "plain", *arguments, *target, code=3 if case == "page" else 1))
    runs += [mrtr("show", trace) for trace in traces]
    runs += [mrtr("history"), mrtr("lint", *traces, code=1), mrtr("diff", *traces[:2], code=1)]
    runs.append(mrtr("replay", traces[0], "--junit", tmp_path / "replay.xml", *target, code=1))
    runs.append(mrtr("check", TOOL["name"], "--yes", "--junit", tmp_path / "check.xml", *target, code=1))
    output = "".join(run.output for run in runs)
    assert {each for each in output if unicodedata.category(each) in ("Cc", "Cf")} <= set("\n\t")
    assert missing("tool-name prompt-name message result error body task stderr log", output) == []
    assert "[red]x[/red]" in output

    for name in ("replay.xml", "check.xml"):
        root = ElementTree.parse(tmp_path / name).getroot()
        assert not [each for each in root.iter() if "mark-up" in " ".join([each.tag, *each.attrib])]
        assert any(TAGS in text for each in root.iter() for text in (each.text or "", *each.attrib.values()))

    ids = [each["id"] for each in json.loads(mrtr("history", "--json").stdout)["conversations"]]
    exported = Document(mrtr("export", *ids, "--format", "html", "-o", "-").stdout)
    assert exported.alive == []
    assert missing("tool-name message state result error body header task log", exported.text) == []

    diagram = mrtr("export", *ids, "--format", "mermaid", "-o", "-").stdout
    assert "#60;mark#45;up" in diagram
    line = r"    (participant \w+ as|(Note over C,S\d+|C->>S\d+|S\d+--(>>|x)C):) ([\w .,?!/“”…·]|#\d+;)*"
    assert [each for each in diagram.split("\n")[1:-1] if not re.fullmatch(line, each)] == []


@pytest.mark.parametrize(
    "body",
    [json.dumps({"requestState": MARKUP}), f"@/missing '\\\n$(touch ran) `touch ran` !! {TAGS}", MARKUP],
    ids=["json", "shell", "controls"],
)
def test_curl_sends_the_same_request_and_does_nothing_else(body, tmp_path):
    words = "'\";$(touch${IFS}ran)`>ran`&{a,b}[1-2]"
    (tmp_path / "message.json").write_bytes(body.encode())
    with scripted() as server:
        server.on(f"/{words}", done())
        headers = (("Mcp-Name", f"{TAGS} {words}"), ("X-`'$|&", "@message.json"), ("X-Empty", ""))
        command = curl_command(
            Frame("client", body.encode(), http=Http("POST", f"{server.origin}/{words}", headers=headers))
        )
        subprocess.run(
            ["sh", "-c", command],
            cwd=tmp_path,
            env={"PATH": os.environ["PATH"]},
            check=True,
            capture_output=True,
        )
        (request,) = server.requests
    assert (request.path, request.body) == (f"/{words}", body.encode())
    assert [(name, request.headers[name]) for name, _ in headers] == list(headers)
    assert [each.name for each in tmp_path.iterdir()] == ["message.json"]
    assert "\x1b" not in command
