import { once } from 'node:events';
import { createServer } from 'node:http';

/** Stands in for a database. It knows nothing of the cluster: it only refuses a token lower than one it has seen. */
export async function startStore(onWrite) {
  let highestToken = 0;
  const server = createServer((request, response) => {
    const token = Number(request.headers['fencing-token']);
    const isAccepted = token >= highestToken;
    if (isAccepted) highestToken = token;
    onWrite({ writer: request.headers.writer, token, isAccepted, highestToken });
    response.writeHead(isAccepted ? 204 : 409).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `http://127.0.0.1:${server.address().port}`;
}
