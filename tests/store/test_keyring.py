import keyring
import pytest
from keyring.backend import KeyringBackend
from keyring.errors import KeyringLocked

from inspector.errors import InputError
from inspector.protocol.model import OAuth, Server
from inspector.store import keys
from tests.support.pages import words

pytestmark = pytest.mark.anyio

SECRET = "correct-horse-battery"


class Ring(KeyringBackend):
    priority = 0

    def __init__(self):
        super().__init__()
        self.held, self.locked, self.prompts = {}, False, 0

    def get_password(self, service, username):
        self.unlock()
        return self.held.get((service, username))

    def set_password(self, service, username, password):
        self.unlock()
        self.held[service, username] = password

    def unlock(self):
        if self.locked:
            self.prompts += 1
            raise KeyringLocked

    def as_in_a_new_process(self, locked):
        self.locked = locked
        keys.key_named.cache_clear()
        keys.decrypted.cache_clear()
        keys.ask_keyring_again()


@pytest.fixture
def ring():
    before = keyring.get_keyring()
    keyring.set_keyring(own := Ring())
    yield own
    keyring.set_keyring(before)
    keys.ask_keyring_again()


def on_disk(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


async def test_without_a_keyring_the_page_says_so(bench, user, server):
    saved = await bench.store.servers.save(Server("s", server.url, (("X-Key", SECRET),)))
    assert "credentials are kept unencrypted" in words(await user.get(f"/servers/{saved.id}"))


async def test_credentials_are_encrypted_and_a_locked_keyring_loses_nothing(
    ring, bench, user, server, tmp_path
):
    saved = await bench.store.servers.save(Server("s", server.url, (("X-Key", SECRET),)))
    assert SECRET.encode() not in on_disk(tmp_path)
    ring.as_in_a_new_process(locked=True)
    assert "keyring cannot be read" in (await user.post(f"/servers/{saved.id}/connect")).text
    assert server.requests == []
    with pytest.raises(InputError, match="Unlock the keyring"):
        await bench.store.servers.save(Server("renamed", server.url, id=saved.id))
    ring.locked = False
    assert "with a key in the system's keyring" in words(await user.post(f"/servers/{saved.id}/connect"))
    assert server.requests[0].headers["X-Key"] == SECRET


async def test_tokens_are_encrypted(ring, bench, user, oauth_server, tmp_path):
    oauth = OAuth("machine", "machine-secret", client_credentials=True)
    saved = await bench.store.servers.save(Server("s", oauth_server.url, oauth=oauth))
    assert "tokens are kept encrypted" in words(await user.post(f"/servers/{saved.id}/connect"))
    assert [secret for secret in oauth_server.secrets() if secret.encode() in on_disk(tmp_path)] == []


@pytest.mark.parametrize("has_a_key", [False, True])
async def test_a_locked_keyring_refuses_a_save_and_is_asked_once(ring, bench, user, tmp_path, has_a_key):
    for number in range(3 * has_a_key):
        await bench.store.servers.save(Server(f"s{number}", "http://127.0.0.1:1", (("X-Key", "earlier"),)))
    ring.as_in_a_new_process(locked=True)
    for _ in range(2):
        await user.get("/history")
    assert ring.prompts == has_a_key
    with pytest.raises(InputError, match=r"not saved.*KeyringLocked"):
        await bench.store.servers.save(Server("new", "http://127.0.0.1:1", (("X-Key", SECRET),)))
    assert (ring.prompts, SECRET.encode() in on_disk(tmp_path)) == (has_a_key + 1, False)


async def test_saving_again_with_a_keyring_leaves_no_unencrypted_copy(request, store, tmp_path):
    saved = await store.servers.save(Server("s", "http://127.0.0.1:1", (("X-Key", SECRET),)))
    assert SECRET.encode() in on_disk(tmp_path)
    request.getfixturevalue("ring")
    await store.servers.save(saved)
    assert SECRET.encode() not in on_disk(tmp_path)
