import pytest

from inspector.errors import InputError, NotFoundError
from tests.support.records import conversation_of
from tests.support.scripted import asks, done, form

pytestmark = pytest.mark.anyio


async def add(store, *results, **details):
    conversation = conversation_of(*results, **details)
    await store.recorder.add([(conversation, conversation.id)])
    return conversation.id


def names(page):
    return [each.name for each in page.conversations]


@pytest.mark.parametrize("text", ["", "done", "do"])
async def test_paging_is_newest_first_and_steady_while_more_arrives(store, text):
    for name in "abcd":
        await add(store, done(), name=name)
    first = store.history.page(text, size=2)
    await add(store, done(), name="e")
    second = store.history.page(text, first.older, size=2)
    assert (names(first), names(second), second.older) == (["d", "c"], ["b", "a"], None)


@pytest.mark.parametrize(
    "text",
    ["WIZ", "old are", "welcome 36", "Éd", "100%", '"so"', "a-b*", "wiz\0", "wizard old 36", "éd", "éD wiz"],
)
async def test_search(store, text):
    await add(store, done("Something else"), name="other")
    arguments = {"who": "Édith 100% a-b*"}
    await add(
        store,
        asks(age=form("How old are you?")),
        done('Welcome, "so" 36'),
        name="wizard",
        arguments=arguments,
    )
    assert "wizard" in names(store.history.page(text))
    assert "other" not in names(store.history.page(text))


@pytest.mark.parametrize("text", ['"', '"""', "NEAR(", "zz OR done", "*", "%", "\ud800"])
async def test_search_has_no_syntax(store, text):
    await add(store, done())
    assert names(store.history.page(text)) == []


async def test_renaming_and_notes(store):
    conversation_id = await add(store, asks(state="s"))
    store.conversations.get(conversation_id)
    await store.history.describe(conversation_id, " Refund ", "fails on Mondays")
    with pytest.raises(InputError, match="needs a name"):
        await store.history.describe(conversation_id, " ", "")
    (listed,) = store.history.page("mondays").conversations
    assert (listed.name, listed.badge.text) == ("Refund", "waiting")
    assert store.conversations.get(conversation_id).notes == "fails on Mondays"


async def test_delete_leaves_no_rows_and_spares_the_rest(store):
    kept, deleted = await add(store, done(), name="kept"), await add(store, done())
    store.conversations.get(deleted)
    await store.history.delete(deleted)
    with pytest.raises(NotFoundError):
        store.conversations.get(deleted)
    assert names(store.history.page("done")) == ["kept"]
    await store.history.delete(kept)
    with store.database.reading() as db:
        for table in ("conversations", "rounds", "frames", "connections", "search"):
            assert db.execute(f"SELECT count(*) FROM {table}").fetchone()[0] == 0, table


async def test_words_must_share_a_conversation(store):
    for name, text in (
        ("red", "apple"),
        ("red", "pear"),
        ("green", "apple"),
        ("red", "Øy apple"),
        ("green", "Øy"),
    ):
        await add(store, done(text), name=name)
    assert [names(store.history.page(text)) for text in ("red apple", "øy green", "pear green")] == [
        ["red", "red"],
        ["green"],
        [],
    ]
