import pytest

from inspector.web.content import content_views
from tests.support.forms import TEMPLATES, Elements


def html_of(blocks):
    return str(TEMPLATES.get_template("content.html").module.blocks(content_views(blocks)))


def media(kind, mime_type, data="AAAA"):
    return {"type": kind, "mimeType": mime_type, "data": data}


@pytest.mark.parametrize(
    ("block", "shown"),
    [
        ({"type": "text", "text": "<b>"}, "&lt;b&gt;"),
        (media("image", "image/png"), '<img src="data:image/png;base64,AAAA"'),
        (media("audio", "audio/ogg; codecs=opus"), 'src="data:audio/ogg;base64,AAAA"'),
        ({"type": "resource", "resource": {"uri": "a://b", "text": "inside"}}, ">inside<"),
        ({"uri": "a://b", "blob": "AAAA", "mimeType": "image/gif"}, "data:image/gif"),
        ({"type": "tool_use", "id": "1", "name": "add", "input": {}}, "<code>add</code>"),
        ({"type": "tool_result", "content": [{"type": "text", "text": "deep"}]}, ">deep<"),
        ({"type": "text", "text": 5}, "unknown block"),
        (None, ">null<"),
    ],
)
def test_each_kind_of_block_shows(block, shown):
    assert shown in html_of(block)
    assert html_of([block]) == html_of(block)


@pytest.mark.parametrize(
    ("block", "said"),
    [
        (media("image", "text/html"), "Not an image"),
        (media("image", "image/png", '"é'), "not base64"),
        (media("image", "image/png", "AAAA" * 700_000), "Over 2 MB"),
        ({"type": "resource_link", "uri": "https://example.com/a"}, "https://example.com/a"),
    ],
)
def test_nothing_doubtful_is_loaded_or_linked(block, said):
    html = html_of(block)
    assert said in html
    assert not [each for each in Elements(html).all if each.keys() & {"src", "href"}]


def test_long_text_is_cut_with_a_note():
    html = html_of({"type": "text", "text": "é" * 20_001})
    assert html.count("é") == 20_000
    assert "Wire pane" in html
