// A shop on the TypeScript SDK, with OpenTelemetry. It has orders in PostgreSQL, and pays at the API in PAYMENTS.
// It serves stdio with --stdio; otherwise HTTP, and prints its URL.
import { createRequire } from 'node:module';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { McpServer, createMcpHandler, inputRequired } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { HttpInstrumentation } from '@opentelemetry/instrumentation-http';
import { PgInstrumentation } from '@opentelemetry/instrumentation-pg';
import { UndiciInstrumentation } from '@opentelemetry/instrumentation-undici';
import { NodeSDK } from '@opentelemetry/sdk-node';
import { z } from 'zod';

new NodeSDK({
  instrumentations: [new HttpInstrumentation(), new PgInstrumentation(), new UndiciInstrumentation()],
}).start();

// Only what is required from here on is instrumented.
const require = createRequire(import.meta.url);
const pool = new (require('pg').Pool)({ allowExitOnIdle: true });
await pool.query('CREATE TABLE IF NOT EXISTS orders (cents int)');

async function order(ending) {
  const client = await pool.connect();
  await client.query('BEGIN');
  await client.query('INSERT INTO orders VALUES ($1)', [1250]);
  await client.query(ending);
  client.release();
  if (ending === 'COMMIT') await fetch(`${process.env.PAYMENTS}/v1/charges`, { method: 'POST' });
}

// The sound tool only tries the order out before it asks.
const pay = isEarly => async ({ mcpReq }) => {
  const action = mcpReq.inputResponses?.sure?.action;
  if (!action) {
    await order(isEarly ? 'COMMIT' : 'ROLLBACK');
    const sure = inputRequired.elicit({ message: 'Pay 12.50 euros?', requestedSchema: z.object({}) });
    return inputRequired({ inputRequests: { sure } });
  }
  if (action === 'accept' && !isEarly) await order('COMMIT');
  return { content: [{ type: 'text', text: action === 'accept' ? 'Paid.' : 'Kept.' }] };
};

function makeServer() {
  const server = new McpServer({ name: 'typescript-shop', version: '1.0.0' });
  server.registerTool('pay', {}, pay(false));
  server.registerTool('pay_early', {}, pay(true));
  return server;
}

if (process.argv.includes('--stdio')) {
  serveStdio(makeServer);
} else {
  const http = require('http').createServer(toNodeHandler(createMcpHandler(makeServer)));
  http.listen(0, '127.0.0.1', () => console.log(`http://127.0.0.1:${http.address().port}/mcp`));
}
