from playwright.sync_api import expect

from tests.support.inspector import press


def test_paste_preview_save(page, inspector, server):
    page.goto(inspector.signing_in("/configs"))
    page.get_by_label("Config", exact=True).fill(f"""{{
      "servers": {{ // From VS Code
        "pasted": {{"url": "{server.url}", "headers": {{"X-Key": "${{input:key}}"}}}},
        "unwanted": {{"command": "run", "args": ["--token", "hunter2"]}},
        "broken": {{"args": []}},
      }}
    }}""")
    press(page, "Preview")
    expect(page.get_by_role("region", name="broken")).to_contain_text("neither a “command” nor a “url”")
    expect(page.get_by_role("region", name="unwanted")).to_contain_text("--token '[secret:token]'")
    page.reload()
    page.get_by_role("checkbox", name="unwanted").uncheck()
    page.get_by_label("${input:key}").fill("typed-key-1")
    press(page, "Save servers")
    expect(page.get_by_role("heading", name="Saved 1 server")).to_be_visible()
    assert server.requests == []
    press(page.get_by_role("region", name="pasted"), "Connect")
    assert server.received("tools/list", at_least=1)[0].headers["X-Key"] == "typed-key-1"
