from tests.support.scripted import done, scripted, tool


def test_a_tool_that_no_example_fits_is_not_called(mrtr):
    odd = tool("odd", n={"type": "integer", "minimum": 2, "maximum": 1})
    odd["inputSchema"]["required"] = ["n"]
    with scripted([odd, "echo"]) as server:
        server.on("tools/call", done())
        for which, code in (("odd", 2), ("--all", 0)):
            said = mrtr("check", which, "--yes", "-t", server.url, code=code).stderr
            assert "No example fits the schema of “odd”, so it is not called. Check it with --args." in said
        assert {each.params["name"] for each in server.received("tools/call")} == {"echo"}
