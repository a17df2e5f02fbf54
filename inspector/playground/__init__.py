"""An example MCP server on the official SDK. It shares no code with the inspector's client side.

Each example is written once, and the connection decides how its questions are asked. On 2026-07-28 they are
rounds. On a legacy session they are the server's own requests, for at most 10 rounds. With neither,
`call.mrtr_supported` is false, and asking is error -32600.

A missing or invalid answer gets the same question again, and missing state gets round 1. Damaged state is
error -32602 with `data.reason` `invalid_request_state`, and a missing capability is -32021, or -32600 on a
legacy revision. Only `transfer` seals its state, so that the state of the others can be edited.

`wizard`, `answer`, `deferred`, `close_support_ticket`, `confirm` and `ask_directly` stand in for the tools in
the C# SDK's guide to MRTR. Version 2.2.0 of that SDK differs: it gives -32603 for a round with no session,
and for a state-only round on a legacy session. It also passes invalid answers to the tool, and asks a client
that lacks the capability.
"""
