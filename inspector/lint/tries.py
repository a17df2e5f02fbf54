"""Rules that only a second try can show to be broken. `check.judging` applies them."""

from inspector.lint.rule import SERVER_REQUIREMENTS, Rule

_ERRORS = "basic/patterns/mrtr#error-handling"
_STATELESS = "basic/index#statelessness"
_DECLINES = "client/elicitation#error-handling"

NEVER_FINISHES = Rule(
    "never-finishes",
    "warning",
    "With valid answers, the same questions keep coming.",
    "A retry holds only the latest answers, so carry the earlier ones in requestState.",
    SERVER_REQUIREMENTS,
)
EARLIER_ANSWER_EXPECTED = Rule(
    "earlier-answer-expected",
    "warning",
    "A retry fails unless it also holds the answers of earlier rounds, which clients do not send again.",
    "A retry holds only the latest answers, so carry the earlier ones in requestState.",
    SERVER_REQUIREMENTS,
)
NOT_REPEATABLE = Rule(
    "not-repeatable",
    "info",
    "The good run goes another way when it is made again, so most tries would show nothing.",
    "Check it on a test server where a run uses nothing up, or with arguments that work every time.",
    SERVER_REQUIREMENTS,
)
INTERNAL_ERROR = Rule(
    "internal-error",
    "warning",
    "A varied request gets an internal error, or makes the tool or the server crash.",
    "Validate answers and state before you use them. Ask again, or return an error that says what is wrong.",
    _ERRORS,
)
DECLINE_CRASHES = Rule(
    "decline-crashes",
    "error",
    "A decline or cancel makes the tool or the server crash.",
    "Look at action before content, which only an accept has.",
    _DECLINES,
)
DECLINE_LOOPS = Rule(
    "decline-loops",
    "warning",
    "The question comes again however often it is declined or cancelled.",
    "End the call, or go on without the answer, when action is not accept.",
    _DECLINES,
)
DECLINE_IGNORED = Rule(
    "decline-ignored",
    "warning",
    "A decline, a cancel or an unticked confirmation ends just as accept does.",
    "Check action, and do not do what the user refused.",
    _DECLINES,
)
MISSING_ANSWER_FAILS = Rule(
    "missing-answer-fails",
    "warning",
    "An answer that is left out gets an error.",
    "Return input_required again, with the question that is still open.",
    _ERRORS,
)
MISSING_ANSWER_IGNORED = Rule(
    "missing-answer-ignored",
    "warning",
    "The tool goes on without a confirmation, or with “undefined” or “None” for an answer that is left out.",
    "Return input_required again, with the question that is still open.",
    _ERRORS,
)
EXTRA_ANSWER_FAILS = Rule(
    "extra-answer-fails",
    "warning",
    "An answer that was not asked for gets an error.",
    "Ignore the keys of inputResponses that you do not need.",
    _ERRORS,
)
EARLY_ANSWER_USED = Rule(
    "early-answer-used",
    "info",
    "An answer that is sent before its question makes the server skip that question.",
    "If the user must see the question, note in protected state that it was asked.",
    _ERRORS,
)
INVALID_ANSWER_ACCEPTED = Rule(
    "invalid-answer-accepted",
    "warning",
    "An answer that breaks the form's schema is used.",
    "Validate content against requestedSchema, and ask again when it does not fit.",
    "client/elicitation#form-mode-security",
)
STATE_UNPROTECTED = Rule(
    "state-unprotected",
    "warning",
    "Altered state is accepted.",
    "Sign or encrypt it: unprotected state is allowed only where tampering is harmless.",
    SERVER_REQUIREMENTS,
)
STATE_UNREAD = Rule(
    "state-unread",
    "info",
    "Altered or misplaced state is accepted, but the call ends the same with no state at all.",
    "If the tool never reads its state, leave it out. If it does, sign or encrypt it.",
    SERVER_REQUIREMENTS,
)
STATE_UNBOUND = Rule(
    "state-unbound",
    "warning",
    "State is accepted with other arguments, or by another tool.",
    "Put the tool's name and a digest of its arguments in the protected state, and compare them.",
    SERVER_REQUIREMENTS,
)
STATE_ANY_USER = Rule(
    "state-any-user",
    "warning",
    "State that was issued to one identity is accepted from another.",
    "Put the authenticated user in the protected state, and compare it with the user of the retry.",
    SERVER_REQUIREMENTS,
)
STATE_NEVER_EXPIRES = Rule(
    "state-never-expires",
    "warning",
    "State is accepted after the lifetime that you gave.",
    "Put the time of expiry in the protected state, and refuse a retry that comes later.",
    SERVER_REQUIREMENTS,
)
# These three are musts, but a gateway in front of the server may be the one that sees to them.
HEADER_MISMATCH_ACCEPTED = Rule(
    "header-mismatch-accepted",
    "info",
    "A request whose Mcp-Name header disagrees with its body is not refused.",
    "Compare the headers with the body, and answer 400 with -32020. Else a gateway's rules can be bypassed.",
    "basic/transports/streamable-http#server-validation",
)
META_MISSING_ACCEPTED = Rule(
    "meta-missing-accepted",
    "info",
    "A request that lacks the required members of _meta is not refused.",
    "Refuse it with -32602, and over HTTP with the status 400.",
    "basic/index#meta",
)
FOREIGN_ORIGIN_ACCEPTED = Rule(
    "foreign-origin-accepted",
    "info",
    "A request with another site's Origin is not refused.",
    "Answer 403 to an Origin that you do not know. Else any web page can call a local server.",
    "basic/transports/streamable-http#security--endpoint",
)
STATE_REUSABLE = Rule(
    "state-reusable",
    "info",
    "The same state works twice.",
    "That is allowed. If the step must happen only once, as a payment must, record its use on the server.",
    SERVER_REQUIREMENTS,
)
STATE_NEEDS_CONNECTION = Rule(
    "state-needs-connection",
    "warning",
    "State works only on the connection that it was issued on.",
    "Keep all that the retry needs in requestState, not with the connection.",
    _STATELESS,
)
STATE_NEEDS_PROCESS = Rule(
    "state-needs-process",
    "warning",
    "A stdio server's state does not work after a restart, or in a second process.",
    "To survive that, or to run behind a load balancer, give every process the same key.",
    _STATELESS,
)
STATE_NEEDS_INSTANCE = Rule(
    "state-needs-instance",
    "warning",
    "A second instance refuses the state, so calls break behind a load balancer.",
    "Give every instance the same key, and keep nothing that a retry needs in memory.",
    _STATELESS,
)
CAPABILITY_ERROR_WRONG = Rule(
    "capability-error-wrong",
    "warning",
    "Without a capability that it needs, the tool fails with another error than -32021.",
    "Return error -32021, with the missing capabilities in data.requiredCapabilities.",
    "basic/index#meta",
)
REVISION_FAILS = Rule(
    "revision-fails",
    "info",
    "On another revision the tool fails, and does not say what to do.",
    "Ask with requests of the server's own there, or return a result that names the revision to use.",
    "basic/versioning",
)
CALL_HANGS = Rule(
    "call-hangs",
    "warning",
    "Valid input gets no reply within the time limit.",
    "Find what it waits for. For long work, send progress or use a task; bound large values in the schema.",
    _ERRORS,
)
EFFECT_BEFORE_CONSENT = Rule(
    "effect-before-consent",
    "warning",
    "The server's data changes before a confirmation is answered.",
    "A handler runs from its top in every round. Ask first, and do the work after the last answer.",
    SERVER_REQUIREMENTS,
)
EFFECT_AFTER_DECLINE = Rule(
    "effect-after-decline",
    "warning",
    "The server's data changes on a decline, a cancel or an unticked confirmation.",
    "Look at action before you do the work, and change nothing when the user says no.",
    _DECLINES,
)
EFFECT_REPEATED = Rule(
    "effect-repeated",
    "warning",
    "A round that is sent again, as after a lost reply, changes the server's data again.",
    "Put an id in the protected state, record it with the work, and return the first result for a known id.",
    SERVER_REQUIREMENTS,
)

RULES = tuple(each for each in list(globals().values()) if isinstance(each, Rule))
