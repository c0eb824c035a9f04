// One of three. Each is a voter, and the job runs on one of them.
import { setTimeout as sleep } from 'node:timers/promises';
import { startNode } from 'forge-cluster';

const { storeUrl, ...settings } = JSON.parse(process.argv[2]);
const node = await startNode({ ...settings, bind: '127.0.0.1:0', quorum: { voters: ['w1', 'w2', 'w3'] } });

// These lines serve the demonstration: main.js seeds the others with this address, and picks a worker to freeze.
let mustFreeze = false;
process.on('disconnect', () => process.exit());
process.on('message', () => {
  mustFreeze = true;
});
process.send({ addr: node.addr });

node.singleton('scheduler', schedule, { ttlMs: 2000 });

async function schedule({ token, signal, isValid }) {
  while (isValid() && !signal.aborted) {
    // The worst moment for a pause: after the check, and before the write. No further check could close this gap.
    if (mustFreeze) freeze();
    const headers = { writer: node.id, 'fencing-token': String(token), connection: 'close' };
    await fetch(storeUrl, { method: 'POST', headers });
    await sleep(200);
  }
  process.send({ lostToken: token });
}

function freeze() {
  mustFreeze = false;
  process.kill(process.pid, 'SIGSTOP');
}
