// Preload with `node --import`: binds servers that ask for "any port, any interface" to 127.0.0.1.
// The conformance suite reads address() right after listen(0), and listen(port, host) binds
// asynchronously, so this calls Node's internal synchronous bind.
import net from 'node:net';

// For a server that does not say which port it got: its URL becomes the only line on stdout.
const announced = process.env.ANNOUNCE_PATH;
if (announced) console.log = console.error;

net.Server.prototype.listen = function (port, ...rest) {
  if (String(port) !== '0') throw new Error(`unexpected listen(${port})`);
  const onListening = rest.find(argument => typeof argument === 'function');
  if (onListening) this.once('listening', onListening);
  this._listen2('127.0.0.1', 0, 4, 511);
  if (announced) process.stdout.write(`http://127.0.0.1:${this.address().port}${announced}\n`);
  return this;
};
