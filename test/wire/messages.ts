import fc from 'fast-check';

const text = (minLength: number, maxLength: number) =>
  fc.string({
    unit: fc.oneof(fc.string({ unit: 'binary', minLength: 1, maxLength: 1 }), fc.constantFrom('a', '\ufeff')),
    minLength,
    maxLength,
  });
const name = text(1, 32).filter((id) => !/\p{Cc}/u.test(id));
const uint32 = fc.nat(2 ** 32 - 1);
const addr = fc.constantFrom('127.0.0.1:7946', '[::1]:1', 'db-1.example:65535');
const plain = <Shape>(shape: { [Key in keyof Shape]: fc.Arbitrary<Shape[Key]> }) =>
  fc.record(shape, { noNullPrototype: true });

const tagKey = fc.oneof(
  text(1, 8).filter((key) => !key.includes('=')),
  fc.constantFrom('constructor', 'toString', '0'),
);
const reports = fc
  .uniqueArray(plain({ by: name, refused: fc.boolean() }), { selector: ({ by }) => by, maxLength: 8 })
  .map((some) => some.sort((a, b) => (a.by < b.by ? -1 : 1)));
const standing = fc.oneof(
  fc.constant({ status: 'ALIVE', reports: [], verdict: undefined }),
  plain({ status: fc.constant('SUSPECT'), reports, verdict: fc.constant(undefined) }),
  plain({ status: fc.constant('DEAD'), reports, verdict: fc.constantFrom('silent', 'refused', 'left', 'forgotten') }),
);
const identity = plain({
  id: name,
  addr,
  incarnation: fc.maxSafeNat(),
  boot: uint32,
  ready: fc.boolean(),
  tags: fc.dictionary(tagKey, text(0, 8), { maxKeys: 4, noNullPrototype: true }),
});
const rumour = fc
  .tuple(identity, standing, fc.maxSafeNat())
  .map(([who, how, deadForMs]) => ({ record: { ...who, ...how }, deadForMs }));
const cordon = plain({ id: name, version: fc.maxSafeNat(), cordoned: fc.boolean(), reason: text(0, 64) });
const page = { view: fc.array(rumour, { maxLength: 3 }), cordons: fc.array(cordon, { maxLength: 3 }) };

const body = fc.oneof(
  plain({ type: fc.constant('ping'), nonce: uint32 }),
  plain({ type: fc.constant('pingReq'), nonce: uint32, id: name, addr }),
  plain({
    type: fc.constant('ack'),
    nonce: uint32,
    boot: uint32,
    uptimeMs: fc.double({ min: 1, max: 1e12, noNaN: true }),
  }),
  plain({ type: fc.constant('digest'), hash: fc.integer(), isReply: fc.boolean() }),
  plain({ type: fc.constant('updates'), ...page }),
  plain({ type: fc.constantFrom('gossipRequest', 'gossipResponse'), ...page, isLast: fc.boolean() }),
  plain({ type: fc.constant('wrongCluster') }),
);

/** Any valid message. Its addresses are for the codec alone: never hand one to a node, which would dial them. */
export const message = plain({ cluster: name, from: name, boot: uint32, to: fc.oneof(fc.constant(''), name), body });

/** Random bytes, or good ones with a few overwritten and perhaps the end cut off. */
export function damaged(good: fc.Arbitrary<Uint8Array>) {
  const edits = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { maxLength: 3 });
  const edited = fc.tuple(good, edits, fc.option(fc.nat(), { freq: 2 })).map(([bytes, changes, end]) => {
    const copy = Buffer.from(bytes);
    for (const [at, value] of changes) copy[at % copy.length] = value;
    return copy.subarray(0, end === null ? undefined : end % copy.length);
  });
  return fc.oneof(
    { arbitrary: edited, weight: 4 },
    { arbitrary: fc.uint8Array({ maxLength: 2000, size: 'max' }).map(Buffer.from), weight: 1 },
  );
}
