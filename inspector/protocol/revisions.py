"""The protocol revisions, and the names and codes that they fix."""

MODERN = "2026-07-28"
# Those that begin with an `initialize` handshake, newest first.
LEGACY = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
REVISIONS = (MODERN, *LEGACY)

META_REVISION = "io.modelcontextprotocol/protocolVersion"
META_CLIENT = "io.modelcontextprotocol/clientInfo"
META_CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
META_LOG_LEVEL = "io.modelcontextprotocol/logLevel"
META_SERVER = "io.modelcontextprotocol/serverInfo"
META_SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId"

CALL_METHODS = ("tools/call", "prompts/get", "resources/read")
LISTEN = "subscriptions/listen"
ACKNOWLEDGED = "notifications/subscriptions/acknowledged"

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
HEADER_MISMATCH = -32020
MISSING_CAPABILITY = -32021
UNSUPPORTED_REVISION = -32022
# With this, a legacy server asks that the user visit URLs first.
URL_REQUIRED = -32042
# What the legacy revisions give for an unknown resource.
OLD_NOT_FOUND = -32002


def status_for(code: object) -> int:
    """Returns the HTTP status that goes with an error code on 2026-07-28."""
    refusals = (PARSE_ERROR, INVALID_REQUEST, HEADER_MISMATCH, MISSING_CAPABILITY, UNSUPPORTED_REVISION)
    return 404 if code == METHOD_NOT_FOUND else 400 if code in refusals else 200
