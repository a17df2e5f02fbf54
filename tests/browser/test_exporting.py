from playwright.sync_api import expect

from tests.support.inspector import answer, call, edit, press


def test_preview_hide_more_and_download(playground, context, tmp_path):
    page, urls = playground, []
    call(page, "wizard")
    answer(page, name="Lovelace")
    answer(page, age="36")
    edit(page, 2)
    answer(page, name="Grace")
    press(page, "Export", "link")
    page.on("request", lambda request: urls.append(request.url))
    contents = page.get_by_label("File contents")

    page.get_by_role("radio", name="Mermaid").check()
    expect(contents).to_contain_text("Welcome, Lovelace")
    page.get_by_label("Also hide").fill("Lovelace")
    expect(page.get_by_role("row", name="Lovelace")).to_contain_text("[secret:hidden]")
    expect(contents).not_to_contain_text("Lovelace")
    page.get_by_role("checkbox", name="Grace").check()
    expect(page.get_by_role("row", name="Grace")).to_contain_text("[secret:name]")
    expect(page.get_by_role("checkbox", name="Grace")).to_be_checked()
    expect(contents).not_to_contain_text("Grace")
    page.get_by_role("checkbox", name="Grace").uncheck()
    expect(contents).to_contain_text("Grace")
    page.get_by_label("Branch of wizard").select_option(index=1)
    expect(contents).not_to_contain_text("Grace")

    page.get_by_role("radio", name="HTML").check()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    download.value.save_as(report := tmp_path / download.value.suggested_filename)
    assert report.suffix == ".html"
    assert not any("Lovelace" in text for text in (report.read_text(), *urls))
    opened = context.new_page()
    opened.goto(report.as_uri())
    expect(opened.get_by_role("definition").last).to_contain_text("Welcome, [secret:hidden]! You are 36")

    page.get_by_role("checkbox", name="wizard").first.uncheck()
    expect(page.get_by_role("region", name="Preview")).to_contain_text("Choose a conversation")
