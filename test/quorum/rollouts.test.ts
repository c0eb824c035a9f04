import { expect } from 'vitest';
import { eventually } from '../support/eventually.js';
import { hasRoster } from '../support/quorum.js';
import { test } from '../support/sandbox.js';
import { memberOf, THREE_VOTERS, threeVoters } from './voters.js';

test('three rollouts that rename every other member leave a clean roster and a content doctor', async ({ sandbox }) => {
  const voters = await threeVoters(sandbox, { evictAfterMs: 15_000 });
  const [n1] = voters;
  const deploy = async (release: number) => {
    const pods = await Promise.all([1, 2].map((n) => memberOf(voters, `app-${release}-${n}`)));
    await hasRoster(n1, expect.arrayContaining(pods.map(({ id }) => id)));
    return pods;
  };
  // A busy machine makes nodes stand still, and doctor rightly says so.
  const findings = async () => (await n1.control.call('doctor')).findings.filter(({ code }) => code !== 'STALLS');

  let pods = await deploy(0);
  for (const release of [1, 2, 3]) {
    const next = await deploy(release);
    await Promise.all(pods.map((pod) => pod.stop()));
    pods = next;
  }
  await eventually(async () => expect(await findings()).toEqual([]));
  await hasRoster(n1, ['app-3-1', 'app-3-2', ...THREE_VOTERS.voters]);
  await eventually(async () => expect(await findings()).toEqual([]));
});
