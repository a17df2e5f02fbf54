"""Every route but the first page's, in the order in which they are tried."""

from starlette.routing import Router

from inspector.web import compare as compare
from inspector.web import configs as configs
from inspector.web import model, share
from inspector.web.check import findings
from inspector.web.check import routes as check
from inspector.web.clients import routes as clients
from inspector.web.conversation import replies, sending, watching
from inspector.web.conversation import routes as conversation
from inspector.web.history import routes as history
from inspector.web.lessons import routes as lessons
from inspector.web.project import traces
from inspector.web.replay import routes as replay
from inspector.web.replay import scenarios
from inspector.web.servers import completion, hidden, icons, profiles, raw_request, traffic, watch
from inspector.web.servers import routes as servers
from inspector.web.shell import events
from inspector.web.sign_in import routes as sign_in

_ROUTERS = (
    events.router,
    servers.router,
    sign_in.router,
    sending.router,
    completion.router,
    raw_request.router,
    traffic.router,
    watch.router,
    icons.router,
    hidden.router,
    conversation.router,
    replies.router,
    clients.router,
    replay.router,
    scenarios.router,
    check.router,
    findings.router,
    traces.router,
    profiles.router,
    compare.router,
    history.router,
    share.router,
    configs.router,
    lessons.router,
    watching.router,
    model.router,
)

router = Router([route for feature in _ROUTERS for route in feature.routes])
