"""A resource and a list that change, and icons, on the Python SDK. It serves stdio."""

from base64 import b64encode

from mcp.server.mcpserver import Context, MCPServer
from mcp_types import Icon

DOT = b'<svg xmlns="http://www.w3.org/2000/svg" viewBox="-1 -1 2 2"><circle r="1" fill="red"/></svg>'
ICONS = [Icon(src=f"data:image/svg+xml;base64,{b64encode(DOT).decode()}")]


def counter():
    server, counted = MCPServer("counter", icons=ICONS), []

    @server.resource("count://now", icons=ICONS)
    def now() -> str:
        return str(len(counted))

    @server.tool(icons=ICONS)
    async def bump(ctx: Context) -> str:
        counted.append(1)
        await ctx.notify_resource_updated("count://now")
        return "Bumped"

    @server.tool()
    async def grow(ctx: Context) -> str:
        server.add_tool(lambda: "New", name="grown")
        await ctx.notify_tools_changed()
        return "Grown"

    return server


if __name__ == "__main__":
    counter().run()
