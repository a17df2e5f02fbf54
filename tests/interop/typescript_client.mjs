// Makes the calls in its argument with the TypeScript SDK's client. Prints each result, or null for a failure.
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';

const { server, calls, handlers, modern, values, reply, roots } = JSON.parse(process.argv[2]);
const filled = ({ params: { requestedSchema } }) => ({
  action: 'accept',
  ...(requestedSchema && {
    content: Object.fromEntries(Object.keys(requestedSchema.properties).map(name => [name, values[name]])),
  }),
});
const known = {
  elicitation: [{ form: {}, url: {} }, 'elicitation/create', filled],
  sampling: [{}, 'sampling/createMessage', () => reply],
  roots: [{}, 'roots/list', () => roots],
};
const client = new Client(
  { name: 'test', version: '1' },
  {
    capabilities: Object.fromEntries(handlers.map(name => [name, known[name][0]])),
    ...(modern && { versionNegotiation: { mode: 'auto' } }),
  },
);
for (const name of handlers) client.setRequestHandler(known[name][1], known[name][2]);
await client.connect(new StdioClientTransport({ command: server[0], args: server.slice(1) }));
const results = [];
for (const steps of calls) results.push(await client.callTool({ name: 'ask', arguments: { steps } }).catch(() => null));
await client.close();
console.log(JSON.stringify(results));
