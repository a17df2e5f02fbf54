"""Says how a server's credentials and tokens are kept."""

from contextlib import suppress

from inspector.errors import InputError
from inspector.protocol.model import Server
from inspector.store.servers import has_credentials
from inspector.web.workbench import Workbench

_WAYS = {
    True: "encrypted, with a key in the system's keyring",
    False: "unencrypted, in files that only you can read",
}


def how_kept(bench: Workbench, server: Server) -> list[str]:
    said, sign_ins = [], bench.sessions.sign_ins
    if has_credentials(server):
        said.append(f"Its saved credentials are kept {_WAYS[bench.store.servers.is_encrypted(server.id)]}.")
    with suppress(InputError):
        if sign_ins.has_tokens(server):
            said.append(f"Its tokens are kept {_WAYS[sign_ins.is_encrypted(server)]}.")
    return said
