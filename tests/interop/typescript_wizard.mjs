// The wizard on the TypeScript SDK. It serves stdio with --stdio; otherwise HTTP, and prints its URL.
import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { toNodeHandler } from '@modelcontextprotocol/node';
import {
  McpServer,
  WebStandardStreamableHTTPServerTransport,
  acceptedContent,
  createMcpHandler,
  inputRequired,
  isLegacyRequest,
} from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

const forms = { name: z.object({ name: z.string() }), age: z.object({ age: z.number().int() }) };

function ask(key, message, known) {
  return inputRequired({
    inputRequests: { [key]: inputRequired.elicit({ message, requestedSchema: forms[key] }) },
    requestState: JSON.stringify(known),
  });
}

// On a legacy connection the SDK turns these rounds into requests of its own.
function wizard({ mcpReq }) {
  const known = JSON.parse(mcpReq.requestState() ?? '{}');
  for (const [key, form] of Object.entries(forms)) {
    Object.assign(known, acceptedContent(mcpReq.inputResponses, key, form));
  }
  if (!('name' in known)) return ask('name', 'What is your name?', known);
  if (!('age' in known)) return ask('age', `Hello, ${known.name}. How old are you?`, known);
  return { content: [{ type: 'text', text: `Welcome, ${known.name}! You are ${known.age} years old.` }] };
}

function makeServer() {
  const server = new McpServer({ name: 'typescript-wizard', version: '1.0.0' });
  server.registerTool('wizard', { description: 'Asks for a name, then an age.' }, wizard);
  return server;
}

// The SDK's own fallback is stateless, and so cannot ask.
const sessions = new Map();

async function serveLegacy(request) {
  const id = request.headers.get('mcp-session-id');
  if (id) return sessions.get(id)?.handleRequest(request) ?? new Response(null, { status: 404 });
  const transport = new WebStandardStreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    onsessioninitialized: opened => sessions.set(opened, transport),
    onsessionclosed: closed => sessions.delete(closed),
  });
  await makeServer().connect(transport);
  return transport.handleRequest(request);
}

if (process.argv.includes('--stdio')) {
  serveStdio(makeServer);
} else {
  const modern = createMcpHandler(makeServer, { legacy: 'reject' });
  const fetch = async request => ((await isLegacyRequest(request)) ? serveLegacy(request) : modern.fetch(request));
  const http = createServer(toNodeHandler({ fetch }));
  http.listen(0, '127.0.0.1', () => console.log(`http://127.0.0.1:${http.address().port}/mcp`));
}
