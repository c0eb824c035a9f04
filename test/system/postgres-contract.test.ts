import { storeContract } from './store-contract.js';
import { postgresIn } from './store-fixtures.js';

storeContract(async (sandbox) => {
  // With these, a commit that did not ask to be flushed would be lost in each crash.
  const settings = { synchronous_commit: 'off', wal_writer_delay: '10s' };
  const server = await postgresIn(sandbox).start({ settings });
  const { url, dataDir } = server;
  const quorumAt = (postgres) => ({ postgres });
  return { url, dataDir, quorumAt, crash: () => server.end('SIGQUIT'), start: () => server.start() };
});
