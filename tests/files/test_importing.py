from dataclasses import replace

import pytest

from inspector.app.sharing import export_trace, file_name, import_files
from inspector.errors import InputError
from inspector.protocol.summary import reply_text
from inspector.store import Store
from tests.support.records import conversation_of, recording
from tests.support.scripted import done

pytestmark = pytest.mark.anyio


async def test_branches_reach_another_store_once_and_export_the_same(tmp_path, playground_url):
    async with recording(tmp_path / "a", playground_url) as recorded:
        first = await recorded.call("wizard")
        for name in ("Ada", "Grace"):
            await recorded.answer(await recorded.answer(first, name=name), age=36)
        data = export_trace([recorded.conversation(first)])
        assert [each.new for each in await import_files(recorded.store, [("f", data)])] == [False]
    with Store(tmp_path / "b") as store:
        imported = await import_files(store, [("f", data), ("again", data)])
        assert [(each.id, each.new) for each in imported] == [
            (first.conversation_id, new) for new in (True, False)
        ]
        conversation = store.conversations.get(imported[0].id)
    assert [reply_text(leaf) for leaf in conversation.leaves()] == [
        f"Welcome, {name}! You are 36 years old." for name in ("Ada", "Grace")
    ]
    assert export_trace([conversation]) == data


async def test_a_redacted_export_is_known_but_other_content_under_the_same_id_is_not(tmp_path):
    original = conversation_of(done(), arguments={"password": "hunter2"})
    exports = [
        export_trace([original], False),
        export_trace([original]),
        export_trace([replace(original, notes="x")]),
    ]
    with Store(tmp_path) as store:
        found = [(await import_files(store, [("f", data)]))[0] for data in exports]
        assert [(each.new, each.id == original.id) for each in found] == [
            (True, True),
            (False, True),
            (True, False),
        ]
        assert store.conversations.get(original.id).notes == ""


async def test_one_bad_file_imports_nothing(tmp_path):
    data = export_trace([conversation_of(done())])
    with Store(tmp_path) as store:
        with pytest.raises(InputError, match=r"^cut is cut off"):
            await import_files(store, [("whole", data), ("cut", data[:-20])])
        assert store.history.page().conversations == []


@pytest.mark.parametrize(("name", "stem"), [('../Zoë "x"\r\n', "Zoe-x"), ("日本\ud800", "trace")])
def test_file_names_are_safe(name, stem):
    assert file_name(replace(conversation_of(done()), id="abc", name=name)) == f"{stem}-abc.mrtr.json"
