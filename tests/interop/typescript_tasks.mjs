// The wizard in a task, on the TypeScript SDK. It serves stdio with --stdio; otherwise HTTP, and prints its URL.
import { createServer } from 'node:http';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { McpServer, acceptedContent, createMcpHandler, inputRequired } from '@modelcontextprotocol/server';
import { InMemoryTaskStore, TasksExtension } from '@modelcontextprotocol/server/ext/tasks';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

const forms = { name: z.object({ name: z.string() }), age: z.object({ age: z.number().int() }) };
const store = new InMemoryTaskStore();
const question = (key, message) => ({ [key]: inputRequired.elicit({ message, requestedSchema: forms[key] }) });

async function work(task, name) {
  const ask = async (key, message) => (await task.requireInput(question(key, message)))[key].content[key];
  name ??= await ask('name', 'What is your name?');
  const age = await ask('age', `Hello, ${name}. How old are you?`);
  await task.complete({ content: [{ type: 'text', text: `Welcome, ${name}! You are ${age} years old.` }] });
}

function makeServer() {
  const tasks = new TasksExtension(store, { defaultPollIntervalMs: 20 });
  const server = new McpServer({ name: 'typescript-tasks', version: '1.0.0' }, { extensions: [tasks] });

  async function begin(context, name) {
    const made = await tasks.create(context);
    const task = store.handle(made.taskId);
    work(task, name).catch(error => task.signal.aborted || task.fail({ code: -32603, message: error.message }));
    return made;
  }

  server.registerTool('in_task', { description: 'Asks both questions in a task.' }, context => begin(context));
  server.registerTool('round_first', { description: 'Asks for the name before the task.' }, context => {
    const given = acceptedContent(context.mcpReq.inputResponses, 'name', forms.name);
    return given ? begin(context, given.name) : inputRequired({ inputRequests: question('name', 'What is your name?') });
  });
  return server;
}

if (process.argv.includes('--stdio')) {
  serveStdio(makeServer);
} else {
  const http = createServer(toNodeHandler(createMcpHandler(makeServer, { legacy: 'reject' })));
  http.listen(0, '127.0.0.1', () => console.log(`http://127.0.0.1:${http.address().port}/mcp`));
}
