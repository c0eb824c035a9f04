// A connected worker, or with no argument a bare one. It says when it is up and when its singleton begins, on the clock that all processes share.
const say = (what) => process.send({ what, atMs: Number(process.hrtime.bigint()) / 1e6 });
const [config] = process.argv.slice(2);
const node = config && (await (await import('../../dist/index.js')).connect({ config }));

say('up');
process.on('message', () => node.singleton('job', () => new Promise(() => say('running'))));
process.on('disconnect', () => process.exit());
