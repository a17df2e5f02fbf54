"""Rules that one recording cannot show to be broken. Check applies them to the runs of its tries.

A rule's severity is for harm that was seen. Where a try only infers the harm, it gives a warning.
"""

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
    heading="The questions never end",
    why="No user can finish the call.",
)
EARLIER_ANSWER_EXPECTED = Rule(
    "earlier-answer-expected",
    "error",
    "A retry fails unless it also holds the answers of earlier rounds, which clients do not send again.",
    "A retry holds only the latest answers, so carry the earlier ones in requestState.",
    SERVER_REQUIREMENTS,
    heading="It looks for an earlier round's answer",
    why="No real client can finish the call.",
)
NOT_REPEATABLE = Rule(
    "not-repeatable",
    "info",
    "The good run goes another way when it is made again, so most tries would show nothing.",
    "Check it on a test server where a run uses nothing up, or with arguments that work every time.",
    SERVER_REQUIREMENTS,
    heading="The call works only once",
    why="Most tries need a call that can be made again.",
)
INTERNAL_ERROR = Rule(
    "internal-error",
    "error",
    "A request gets an internal error, or crashes the tool or the server. On invalid input it is a warning.",
    "Validate answers and state before you use them. Ask again, or return an error that says what is wrong.",
    _ERRORS,
    heading="The tool crashes",
    why="The user gets no result and no reason, and the work may be left half done.",
)
DECLINE_CRASHES = Rule(
    "decline-crashes",
    "error",
    "A decline or cancel makes the tool or the server crash.",
    "Look at action before content, which only an accept has.",
    _DECLINES,
    heading="A no makes the tool crash",
    why="Saying no is ordinary, and the user sees it as a failure of the server.",
)
DECLINE_LOOPS = Rule(
    "decline-loops",
    "warning",
    "The question comes again however often it is declined or cancelled.",
    "End the call, or go on without the answer, when action is not accept.",
    _DECLINES,
    heading="A no is never taken",
    why="The user cannot get out of the call.",
)
DECLINE_IGNORED = Rule(
    "decline-ignored",
    "error",
    "A decline, a cancel or an unticked confirmation ends just as accept does.",
    "Check action, and do not do what the user refused.",
    _DECLINES,
    heading="A no does what a yes does",
    why="The tool does what the user has just refused.",
)
MISSING_ANSWER_FAILS = Rule(
    "missing-answer-fails",
    "warning",
    "An answer that is left out gets an error.",
    "Return input_required again, with the question that is still open.",
    _ERRORS,
    heading="A missing answer is an error",
    why="A client that leaves an answer out loses the whole call.",
)
MISSING_ANSWER_IGNORED = Rule(
    "missing-answer-ignored",
    "error",
    "The tool goes on though the answer to a confirmation is left out.",
    "Return input_required again, with the question that is still open.",
    _ERRORS,
    heading="No answer counts as a yes",
    why="The tool acts though the user has agreed to nothing.",
)
EXTRA_ANSWER_FAILS = Rule(
    "extra-answer-fails",
    "warning",
    "An answer that was not asked for gets an error.",
    "Ignore the keys of inputResponses that you do not need.",
    _ERRORS,
    heading="An extra answer breaks the call",
    why="A client that sends more than was asked for loses the call.",
)
EARLY_ANSWER_USED = Rule(
    "early-answer-used",
    "info",
    "An answer that is sent before its question makes the server skip that question.",
    "If the user must see the question, note in protected state that it was asked.",
    _ERRORS,
    heading="An answer is used before its question",
    why="The user may never see the question.",
)
INVALID_ANSWER_ACCEPTED = Rule(
    "invalid-answer-accepted",
    "warning",
    "An answer that breaks the form's schema is used.",
    "Validate content against requestedSchema, and ask again when it does not fit.",
    "client/elicitation#form-mode-security",
    heading="An invalid answer is used",
    why="A form's limits bind only clients that check them, so such values do arrive.",
)
STATE_UNPROTECTED = Rule(
    "state-unprotected",
    "warning",
    "Altered state is accepted. It is an error if that changes what a confirmation lets the tool do.",
    "Sign or encrypt it: unprotected state is allowed only where tampering is harmless.",
    SERVER_REQUIREMENTS,
    heading="Forged state is accepted",
    why="State passes through the client, which can change any value in it.",
)
STATE_UNREAD = Rule(
    "state-unread",
    "info",
    "Altered or misplaced state is accepted, but the call ends the same with no state at all.",
    "If the tool never reads its state, leave it out. If it does, sign or encrypt it.",
    SERVER_REQUIREMENTS,
    heading="The state is never read",
    why="State that nothing reads needs no protection.",
)
STATE_UNBOUND = Rule(
    "state-unbound",
    "warning",
    "State is accepted with other arguments, or by another tool.",
    "Put the tool's name and a digest of its arguments in the protected state, and compare them.",
    SERVER_REQUIREMENTS,
    heading="State works for another call",
    why="A yes to one thing can be used for another.",
)
STATE_ANY_USER = Rule(
    "state-any-user",
    "warning",
    "State that was issued to one identity is accepted from another.",
    "Put the authenticated user in the protected state, and compare it with the user of the retry.",
    SERVER_REQUIREMENTS,
    heading="State works for another user",
    why="One user can finish what another began.",
)
STATE_NEVER_EXPIRES = Rule(
    "state-never-expires",
    "warning",
    "State is accepted after the lifetime that you gave.",
    "Put the time of expiry in the protected state, and refuse a retry that comes later.",
    SERVER_REQUIREMENTS,
    heading="Expired state still works",
    why="An old yes can be used at any later time.",
)
# The specification requires the next three. They are only info, as a gateway in front of the server may be
# what enforces them.
HEADER_MISMATCH_ACCEPTED = Rule(
    "header-mismatch-accepted",
    "info",
    "A request whose Mcp-Name header disagrees with its body is not refused.",
    "Compare the headers with the body, and answer 400 with -32020. Else a gateway's rules can be bypassed.",
    "basic/transports/streamable-http#server-validation",
    heading="A wrong Mcp-Name header is served",
    why="A gateway that goes by the header can be bypassed.",
)
META_MISSING_ACCEPTED = Rule(
    "meta-missing-accepted",
    "info",
    "A request that lacks the required members of _meta is not refused.",
    "Refuse it with -32602, and over HTTP with the status 400.",
    "basic/index#meta",
    heading="A request without _meta is served",
    why="The server cannot know what that client supports.",
)
FOREIGN_ORIGIN_ACCEPTED = Rule(
    "foreign-origin-accepted",
    "info",
    "A request with another site's Origin is not refused.",
    "Answer 403 to an Origin that you do not know. Else any web page can call a local server.",
    "basic/transports/streamable-http#security--endpoint",
    heading="Another site's request is served",
    why="Any web page can call a local server.",
)
STATE_REUSABLE = Rule(
    "state-reusable",
    "info",
    "The same state works twice.",
    "That is allowed. If the step must happen only once, as a payment must, record its use on the server.",
    SERVER_REQUIREMENTS,
    heading="The same state works twice",
    why="That is harmless unless the step does something.",
)
STATE_NEEDS_CONNECTION = Rule(
    "state-needs-connection",
    "warning",
    "State works only on the connection that it was issued on.",
    "Keep all that the retry needs in requestState, not with the connection.",
    _STATELESS,
    heading="State needs its connection",
    why="A client that reconnects loses the call.",
)
STATE_NEEDS_PROCESS = Rule(
    "state-needs-process",
    "warning",
    "A stdio server's state does not work after a restart, or in a second process.",
    "To survive that, or to run behind a load balancer, give every process the same key.",
    _STATELESS,
    heading="State needs its process",
    why="Every open call is lost at a restart.",
)
STATE_NEEDS_INSTANCE = Rule(
    "state-needs-instance",
    "warning",
    "A second instance refuses the state, so calls break behind a load balancer.",
    "Give every instance the same key, and keep nothing that a retry needs in memory.",
    _STATELESS,
    heading="State needs its instance",
    why="Calls fail at random behind a load balancer.",
)
CAPABILITY_ERROR_WRONG = Rule(
    "capability-error-wrong",
    "warning",
    "Without a capability that it needs, the tool fails with another error than -32021.",
    "Return error -32021, with the missing capabilities in data.requiredCapabilities.",
    "basic/index#meta",
    heading="A missing capability gets the wrong error",
    why="The client cannot tell what it lacks.",
)
REVISION_FAILS = Rule(
    "revision-fails",
    "info",
    "On another revision the tool fails, and does not say what to do.",
    "Ask with requests of the server's own there, or return a result that names the revision to use.",
    "basic/versioning",
    heading="It fails on another revision",
    why="Clients on that revision cannot use the tool.",
)
CALL_HANGS = Rule(
    "call-hangs",
    "error",
    "Valid input gets no reply within the time limit.",
    "Find what it waits for. For long work, send progress or use a task; bound large values in the schema.",
    _ERRORS,
    heading="The call hangs",
    why="The user waits until the client gives up, and never learns what was done.",
)
EFFECT_BEFORE_CONSENT = Rule(
    "effect-before-consent",
    "error",
    "The server's data changes before a confirmation is answered, and stays changed after a no.",
    "A handler runs from its top in every round. Ask first, and do the work after the last answer.",
    SERVER_REQUIREMENTS,
    heading="Work is done before the yes",
    why="It stays done when the user says no.",
)
EFFECT_AFTER_DECLINE = Rule(
    "effect-after-decline",
    "error",
    "The server's data changes on a decline, a cancel or an unticked confirmation.",
    "Look at action before you do the work, and change nothing when the user says no.",
    _DECLINES,
    heading="Work is done after a no",
    why="The tool does something that the user has refused.",
)
EFFECT_REPEATED = Rule(
    "effect-repeated",
    "error",
    "A round that is sent again, as after a lost reply, changes the server's data again.",
    "Claim the work in one atomic step before you do it: by its target where it has one, or else by an id "
    "in the protected state. Return the first result when the claim fails.",
    SERVER_REQUIREMENTS,
    heading="One yes does the work twice",
    why="Clients send a round again after a lost reply, so the user pays or deletes twice.",
)
EFFECT_EVERY_ROUND = Rule(
    "effect-every-round",
    "warning",
    "Every round of a call changes the same thing.",
    "A handler runs from its top in every round. If this is work, move it after the last answer.",
    SERVER_REQUIREMENTS,
    heading="Every round changes the same data",
    why="That is right for an audit log, but a charge or a message would happen once for each round.",
)
ACTS_WITHOUT_ASKING = Rule(
    "acts-without-asking",
    "error",
    "A client that cannot be asked gets the work done, though nobody has confirmed it.",
    "When you cannot ask, do nothing: fail with -32021, or say which client is needed.",
    SERVER_REQUIREMENTS,
    heading="The work is done without asking",
    why="Many clients cannot show forms, and their users never get to say no.",
)
EMPTY_ACCEPT = Rule(
    "empty-accept",
    "error",
    "An accept that lacks the confirming field counts as a yes.",
    'Count only the exact value as a yes, such as content.get("confirm") is True, and give it no default.',
    _DECLINES,
    heading="An accept with no yes in it does the work",
    why="Some clients accept every form by themselves, with no values.",
)
UNASKED_YES = Rule(
    "unasked-yes",
    "error",
    "A yes that comes with the first call, before any question, does the work.",
    "Put what you asked about into protected requestState, and ignore an answer that comes without it.",
    SERVER_REQUIREMENTS,
    heading="A yes works though nothing was asked",
    why="A yes to one question can be used for any other call, and the user never sees what is done.",
)
EFFECT_RACED = Rule(
    "effect-raced",
    "error",
    "A yes that arrives twice at the same time does the work twice.",
    "Check and claim in one atomic step before any await, such as UPDATE … WHERE status = 'open', and do the "
    "work only if that changed a row.",
    SERVER_REQUIREMENTS,
    heading="Two yeses at once both do the work",
    why="A double click, or a retry after a timeout, pays or deletes twice.",
)
TWO_CONFIRMATIONS = Rule(
    "two-confirmations",
    "error",
    "Two open confirmations for one target both act, though a new call after the first would be refused.",
    "After the yes, check the target again and claim it in one atomic step. An id in the state does not help "
    "here, as each call has its own.",
    SERVER_REQUIREMENTS,
    heading="Two open confirmations both act",
    why="A model often makes the same call twice, and the user confirms both.",
)
CALLS_MIXED = Rule(
    "calls-mixed",
    "error",
    "Two calls whose rounds take turns use each other's values.",
    "Keep a call's values in its requestState, or under an id from there, and never in a shared variable.",
    _STATELESS,
    heading="Two calls mix their values",
    why="One user's yes then acts on another's values.",
)
ABANDONED_LOCK = Rule(
    "abandoned-lock",
    "warning",
    "After a question was left unanswered, the same call can no longer be made.",
    "Take no lock before the last answer, or let a new call take it over. One that expires soon is harmless.",
    SERVER_REQUIREMENTS,
    heading="An unanswered question leaves a lock",
    why="A client need not retry, so a user who closes the window blocks everyone.",
)
STALE_CONFIRMATION = Rule(
    "stale-confirmation",
    "error",
    "The data changes while a question is open, and the old yes covers the new thing.",
    "Put what you showed into protected requestState. After the yes, compare it with the data, and ask again "
    "if it differs.",
    SERVER_REQUIREMENTS,
    heading="An old yes covers something new",
    why="The user agreed to one thing, and another is done.",
)
WORK_DIFFERS = Rule(
    "work-differs",
    "error",
    "The amount, count or ids in the result or the changes are not those in the confirmation.",
    "Work out what will be done once, show exactly that, and keep it in protected requestState for the yes.",
    SERVER_REQUIREMENTS,
    heading="The work is not what was confirmed",
    why="The user agreed to one thing, and another is done.",
)
ANSWER_UNUSED = Rule(
    "answer-unused",
    "warning",
    "Another value for a field makes no difference to the result or the data.",
    "A retry holds only the latest answers, so carry the earlier ones in requestState.",
    SERVER_REQUIREMENTS,
    heading="An answer makes no difference",
    why="What the user chose may be lost, and a default used in its place.",
)

RULES = tuple(value for value in list(globals().values()) if isinstance(value, Rule))
