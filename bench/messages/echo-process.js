// The far side of both: a member, and an HTTPS server. Each answers with the body that it is given.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { connect, startNode } from '../../dist/index.js';
import { serve } from '../kit/remote.js';
import { floorServer } from './floor.js';

serve({
  floor: floorServer,

  async member(options) {
    const node = await (options.config ? connect(options) : startNode(options));
    node.handle('echo', (body) => body);
    return node.addr;
  },

  async https(pemFile) {
    const pem = readFileSync(pemFile);
    const server = createServer({ key: pem, cert: pem }, (request, response) => {
      const chunks = [];
      request.on('data', (chunk) => chunks.push(chunk));
      request.on('end', () => response.end(JSON.stringify(JSON.parse(Buffer.concat(chunks)))));
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    return server.address().port;
  },
});
