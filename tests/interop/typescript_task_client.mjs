// Runs a tool as a task with a TypeScript SDK's client, and prints its text: TOOL ARGUMENTS ANSWERS URL|COMMAND...
// With CORE set it is the SDK of 2025, and a task of 2025-11-25.
const [name, given, answers, ...server] = process.argv.slice(2);
const call = { name, arguments: JSON.parse(given) };
const about = { name: 'test', version: '1' };
const capabilities = { elicitation: { form: {} } };
const filled = ({ params }) => ({
  action: 'accept',
  content: Object.fromEntries(Object.keys(params.requestedSchema.properties).map(key => [key, JSON.parse(answers)[key]])),
});
const transport = (Http, Stdio) =>
  server.length > 1 ? new Stdio({ command: server[0], args: server.slice(1) }) : new Http(new URL(server[0]));

async function core() {
  const sdk = path => import(`@modelcontextprotocol/sdk/${path}.js`);
  const client = new (await sdk('client/index')).Client(about, { capabilities });
  client.setRequestHandler((await sdk('types')).ElicitRequestSchema, filled);
  const [http, stdio] = [await sdk('client/streamableHttp'), await sdk('client/stdio')];
  await client.connect(transport(http.StreamableHTTPClientTransport, stdio.StdioClientTransport));
  await client.listTools();
  let last;
  for await (last of client.experimental.tasks.callToolStream(call));
  await client.close();
  return last;
}

async function extension() {
  const { Client, StreamableHTTPClientTransport } = await import('@modelcontextprotocol/client');
  const { StdioClientTransport } = await import('@modelcontextprotocol/client/stdio');
  const tasks = new (await import('@modelcontextprotocol/client/ext/tasks')).TasksClientExtension();
  const client = new Client(about, { capabilities, extensions: [tasks], versionNegotiation: { mode: 'auto' } });
  await client.connect(transport(StreamableHTTPClientTransport, StdioClientTransport));
  const { taskId } = (await tasks.callTool(call)).task;
  const last = await tasks.waitFor(taskId, {
    async onUpdate({ inputRequests = {} }) {
      for (const [key, request] of Object.entries(inputRequests)) await tasks.update(taskId, { [key]: filled(request) });
    },
  });
  await client.close();
  return last;
}

console.log((await (process.env.CORE ? core() : extension())).result.content[0].text);
