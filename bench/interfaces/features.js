// A feature is a row. It is timed in the small scene, and in each large one that `grows` names.
//   call(node, state)  through the library and `connect`. What `setUp` gives is its state. What has a `stop` is stopped off the clock.
//   cli                the words of forge-cli, with and without --json
//   socket(post)       through /v1
//   page               on the listener
import { once } from 'node:events';

export const DIMENSIONS = ['members', 'leases', 'shards'];
const [MEMBERS, LEASES, SHARDS] = DIMENSIONS.map((name) => [name]);
const BODY = { text: 'x'.repeat(100) };
/** A broadcast to 10,000 makes as many TLS handshakes, which can outlast the default. */
const timeoutMs = 40_000;

let serial = 0;
const fresh = () => `${process.pid}-${serial++}`;
const router = (node, { shards }) => node.shards('rooms', { count: shards });
const readyRouter = async (node, sizes) => {
  const group = router(node, sizes);
  await group.ready();
  return group;
};

function requireAnswers(answers) {
  const missed = answers.filter(({ error }) => error);
  if (missed.length > 0)
    throw new Error(`${missed.length} of ${answers.length} failed, first with ${missed[0].error.code}`);
}

function requireKeys({ unanswered }) {
  if (unanswered.length > 0) throw new Error(`${unanswered.length} members did not answer`);
}

const leaseBySocket = (more) => async (post) =>
  post('releaseLease', await post('acquireLease', { name: fresh(), ...more }));

export const FEATURES = {
  members: {
    grows: MEMBERS,
    call: (node) => node.members(),
    cli: () => ['node', 'ls'],
    socket: (post) => post('members'),
    page: '/members',
  },
  pick: { grows: MEMBERS, call: (node) => node.pick(fresh()) },
  tags: {
    grows: MEMBERS,
    call: (node) => node.editTags({ run: fresh() }),
    cli: () => ['node', 'tag', `run=${fresh()}`],
    socket: (post) => post('editTags', { set: { run: fresh() } }),
  },
  cordon: {
    grows: MEMBERS,
    call: (node) => node.cordon('member-1', { reason: fresh() }),
    cli: () => ['node', 'cordon', 'member-1', '--reason', fresh()],
    socket: (post) => post('cordon', { id: 'member-1', reason: fresh() }),
  },
  explain: {
    grows: DIMENSIONS,
    call: (node) => node.explain('owner'),
    cli: () => ['node', 'explain', 'owner'],
    socket: (post) => post('explain', { id: 'owner' }),
  },
  // It finds that the scripted members share an address, and so exits 1.
  doctor: {
    grows: MEMBERS,
    finds: 'ADDRESS_SHARED',
    call: (node) => node.doctor(),
    cli: () => ['doctor'],
    socket: (post) => post('doctor'),
  },
  keys: {
    grows: MEMBERS,
    call: (node) => node.keys().then(requireKeys),
    cli: () => ['keys', 'ls'],
    socket: (post) => post('keys').then(requireKeys),
  },
  'quorum status': {
    grows: MEMBERS,
    call: (node) => node.quorum.status(),
    cli: () => ['quorum', 'status'],
    socket: (post) => post('status'),
    page: '/quorum',
  },
  roster: {
    grows: MEMBERS,
    call: (node) => node.quorum.roster(),
    cli: () => ['roster', 'ls'],
    socket: (post) => post('roster'),
    page: '/roster',
  },
  'list leases': {
    grows: LEASES,
    call: (node) => node.quorum.leases(),
    cli: () => ['lease', 'ls'],
    socket: (post) => post('leases'),
    page: '/leases',
  },
  'show a lease': {
    grows: LEASES,
    call: (node) => node.quorum.lease('held-0'),
    cli: () => ['lease', 'show', 'held-0'],
    socket: (post) => post('lease', { name: 'held-0' }),
  },
  'acquire, release': {
    grows: ['members', 'leases'],
    call: async (node) => (await node.acquireLease(fresh())).release(),
    socket: leaseBySocket({}),
  },
  'try, release': {
    grows: LEASES,
    call: async (node) => (await node.tryAcquireLease(fresh())).release(),
    socket: leaseBySocket({ waitMs: 0 }),
  },
  'withLease, lease run': {
    grows: LEASES,
    call: (node) => node.withLease(fresh(), () => undefined),
    cli: () => ['lease', 'run', fresh(), '--', 'true'],
    hasNoJson: true,
  },
  watchLease: {
    grows: LEASES,
    async call(node) {
      const holders = node.watchLease('held-0');
      await holders.next();
      return { stop: () => holders.return() };
    },
  },
  'start a singleton': {
    grows: LEASES,
    call: (node) =>
      new Promise((resolve) => {
        const job = node.singleton(fresh(), ({ signal }) => Promise.all([once(signal, 'abort'), resolve(job)]));
      }),
  },
  'shards ready': { grows: SHARDS, call: readyRouter },
  ownerOf: { grows: SHARDS, setUp: readyRouter, call: (_, group) => group.ownerOf(fresh()).id },
  'shard request': { grows: SHARDS, setUp: readyRouter, call: (_, group) => group.request(fresh(), BODY) },
  'list shards': {
    grows: SHARDS,
    call: (node) => node.quorum.groups(),
    cli: () => ['shards', 'ls', 'rooms'],
    socket: (post) => post('groups'),
  },
  request: {
    grows: MEMBERS,
    call: (node) => node.request('owner', 'echo', BODY),
    socket: (post) => post('request', { id: 'owner', topic: 'echo', body: BODY }),
  },
  status: { grows: DIMENSIONS, cli: () => ['status'] },
  '/targets': { grows: MEMBERS, page: '/targets' },
  '/metrics': { grows: DIMENSIONS, page: '/metrics' },
  '/readyz': { grows: MEMBERS, page: '/readyz' },
  'dashboard: /': { grows: MEMBERS, page: '/' },
  'dashboard: /overview': { grows: MEMBERS, page: '/overview' },
  'dashboard: /overview/work': { grows: ['leases', 'shards'], page: '/overview/work' },
  // Last, since among many members it leaves the machine busy.
  broadcast: {
    grows: MEMBERS,
    call: (node) => node.broadcast('echo', BODY, { timeoutMs }).then(requireAnswers),
    cli: () => ['broadcast', 'echo', JSON.stringify(BODY), '--timeout', `${timeoutMs}ms`],
    socket: (post) => post('broadcast', { topic: 'echo', body: BODY, timeoutMs }).then(requireAnswers),
  },
};
