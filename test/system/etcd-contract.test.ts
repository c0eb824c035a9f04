import { storeContract } from './store-contract.js';
import { etcdIn } from './store-fixtures.js';

storeContract(async (sandbox) => {
  const [member] = (await etcdIn(sandbox).start({ size: 1 })).members;
  const { url, dataDir } = member;
  const quorumAt = (at) => ({ etcd: [at] });
  return { url, dataDir, quorumAt, crash: () => member.end('SIGKILL'), start: () => member.start() };
});
