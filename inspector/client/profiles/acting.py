"""Makes one run of rounds go as a client's would."""

import math

from inspector.answers.source import Answers
from inspector.client.profiles.conduct import as_drafted, giving_up, unseen_retry
from inspector.errors import InputError
from inspector.protocol.model import Connection, Draft, Round, now
from inspector.protocol.tasks import CANCEL
from inspector.store.conversations import Conversations

# The Python SDK's, between retries of state alone. A longer one would give the server time that it lacks.
_CLIENTS_PAUSE_SECONDS = 0.25


class Acting:
    """Stands between the runner and its answers. On a connection with no profile it changes nothing."""

    def __init__(self, connection: Connection, stored: Conversations | None, first: Draft) -> None:
        self._connection, self._profile = connection, connection.profile
        self.longest_pause = _CLIENTS_PAUSE_SECONDS if self._profile else math.inf
        self._path: list[Round] = []
        if self._profile and first.parent and first.call.method != CANCEL:
            parent = first.parent
            self._path = list(stored.branch(parent.conversation_id, parent.id).rounds) if stored else [parent]
            if stop := giving_up(self._profile, connection, self._path, now()):
                raise InputError(f"Nothing was sent. {stop.sentence} To go on, act as no client.")

    def drafted(self, draft: Draft) -> Draft:
        return as_drafted(self._profile, self._connection, draft) if self._profile else draft

    async def following(self, waiting: Round, answers: Answers) -> Draft | None:
        if self._profile is None:
            return await answers(waiting)
        self._path.append(waiting)
        if giving_up(self._profile, self._connection, self._path):
            return None
        return unseen_retry(self._profile, self._connection, waiting) or await answers(waiting)
