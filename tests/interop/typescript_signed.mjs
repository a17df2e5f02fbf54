// A shop on the TypeScript SDK, over stdio. It signs its state with the SDK's codec and STATE_KEY.
import { McpServer, createRequestStateCodec, inputRequired } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

const codec = createRequestStateCodec({ key: process.env.STATE_KEY, bind: ctx => ctx.mcpReq.method });

async function buy(ctx) {
  const quote = ctx.mcpReq.requestState();
  if (quote) {
    const account = quote.account === process.env.SHOP_TOKEN ? 'our' : 'another';
    return { content: [{ type: 'text', text: `Sold for ${quote.price} on ${account} account.` }] };
  }
  return inputRequired({
    inputRequests: { deal: inputRequired.elicit({ message: 'Pay 40?', requestedSchema: z.object({}) }) },
    requestState: await codec.mint({ price: 40, account: process.env.SHOP_TOKEN, nonce: Math.random() }, ctx),
  });
}

serveStdio(() => {
  const server = new McpServer({ name: 'signed-shop', version: '1.0.0' }, { requestState: { verify: codec.verify } });
  server.registerTool('buy', { description: 'Quotes a price, and sells at that price.' }, buy);
  return server;
});
