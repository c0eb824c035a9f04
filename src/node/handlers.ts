import type { WorkFigure } from '../actors/work/jobs.js';
import type { About, Caller, NODE_OPERATIONS } from '../api/operations.js';
import type { PolledLeases } from '../api/polled-leases.js';
import type { Config } from '../config/config.js';
import type { Reloaded } from '../config/reload.js';
import { ForgeError } from '../protocol/core/errors.js';
import type { AsyncHandlers } from '../protocol/core/operations.js';
import { quote } from '../protocol/core/text.js';
import { withQuorumFindings } from '../protocol/diagnostics/finding.js';
import type { History } from '../protocol/diagnostics/history.js';
import { readinessOf } from '../protocol/diagnostics/readiness.js';
import type { TokenGuard } from '../storage/token-guard.js';
import { messageHandlers } from './http-messages.js';
import type { Machine } from './machine.js';
import { messageMethods } from './message-methods.js';
import type { RecentWarnings } from './recent-warnings.js';
import type { WorkHost } from './work-host.js';
import { describeGroups, describeLease, holdingsOf, listLeases } from './work-reports.js';

/** What the node's own operations need of it. */
export interface NodeInternals {
  readonly call: Caller;
  readonly config: Config;
  readonly machine: Machine;
  readonly nowMs: number;
  readonly recentWarnings: RecentWarnings;
  readonly figures: readonly WorkFigure[];
  readonly history: History;
  readonly guard: TokenGuard;
  readonly work: WorkHost;
  readonly polledLeases: PolledLeases;
  readonly stopReason: ForgeError | undefined;
  about(): About;
  reload(): Promise<Reloaded>;
  /** Ends the jobs of this process and of its clients. Resolves with whether there was any. */
  drain(): Promise<boolean>;
  stop(): Promise<void>;
}

export function nodeHandlers(node: NodeInternals): AsyncHandlers<typeof NODE_OPERATIONS, 'node'> {
  const { call, history, polledLeases } = node;
  const { quorum } = node.config;
  let isLeaving = false;
  const rosterIds = async (): Promise<string[]> => (quorum ? (await call('roster')).members.map(({ id }) => id) : []);

  return {
    ...messageHandlers(messageMethods(node.work)),
    about: () => node.about(),
    reload: () => node.reload(),

    jobs: () => node.figures,
    warnings: () => node.recentWarnings.list(node.nowMs),

    async readiness() {
      if (isLeaving) throw new ForgeError('STOPPED', 'This node is leaving the cluster. Send work to another.');
      const [own, status] = await Promise.all([call('ownState'), quorum && call('status')]);
      const { joined, alone } = node.about();
      return readinessOf({ ...own, isInCluster: joined || alone, quorum: status });
    },

    async explain({ id }) {
      const past = history.of(id, node.nowMs);
      const status = quorum && (await call('status'));
      if (status?.missing.includes(id)) {
        const message = `${quote(id)} is a voter or on the roster, but this node has no word of it, so it is down or cut off. Start it, or see "forge-cli quorum status".`;
        throw new ForgeError('UNKNOWN_MEMBER', message);
      }
      const holding = status?.quorate ? holdingsOf(call, id).catch(() => null) : null;
      const [evidence, holds] = await Promise.all([call('gatherEvidence', { id }), holding]);
      return { ...evidence, ...past, ...(status && { holds }) };
    },

    async doctor() {
      const status = quorum && (await call('status'));
      const diagnosis = await call('diagnose', { missing: status?.missing });
      return status ? withQuorumFindings(diagnosis, node.config.id, status) : diagnosis;
    },

    async keys() {
      const [roster, status] = await Promise.all([rosterIds(), quorum && call('status')]);
      return call('listKeys', { expected: [...roster, ...(status?.voters ?? [])] });
    },

    async forget({ id }) {
      const isOnRoster = (await rosterIds()).includes(id);
      try {
        await call('forgetMember', { id });
      } catch (error) {
        if (isOnRoster && (error as ForgeError).code === 'UNKNOWN_MEMBER') return void (await call('evict', { id }));
        throw error;
      }
      // Gossip needs no majority. Without one the member stays on the roster, and is named as missing.
      if (isOnRoster) await call('evict', { id }).catch(() => undefined);
    },

    async leave() {
      if (quorum && !node.stopReason) {
        // A leader hands over first, or its successor would see it ALIVE and admit it again.
        if ((await call('status')).role === 'leader') await call('transfer').catch(() => undefined);
        await call('leaveRoster').catch(({ code, message }: ForgeError) => {
          throw new ForgeError(
            code,
            `${message} The node is still running: SIGTERM stops it, and leaves it on the roster.`,
          );
        });
      }
      isLeaving = true;
      // A long drain outlasts the leader's memory of the request.
      if ((await node.drain()) && quorum) await call('leaveRoster').catch(() => undefined);
      await node.stop();
    },

    async status() {
      const status = await call('quorumStatus');
      const { problem } = node.guard;
      return problem ? { ...status, problems: [problem, ...status.problems] } : status;
    },

    leases: () => listLeases(call),
    lease: ({ name }) => describeLease(call, name),
    groups: ({ name }) => describeGroups(call, name),
    holdings: ({ id }) => holdingsOf(call, id),

    /** By its token, so that a call that is sent again cannot strike the next holder. */
    async revoke({ name }) {
      const { held } = await call('readLease', { name });
      if (!held)
        throw new ForgeError(
          'NOT_FOUND',
          `Nobody holds the lease ${quote(name)}. "forge-cli lease ls" lists those that are held.`,
        );
      await call('revokeGrant', { name, token: held.token });
      return { name, holder: held.holder, token: held.token, ttlMs: held.ttlMs };
    },

    acquireLease: (terms, hungUp) => polledLeases.acquire(terms, hungUp),
    renewLease: ({ name, claim, token }) => polledLeases.renew({ name, claim, token }),
    releaseLease: (lease) => polledLeases.release(lease),

    recover: ({ confirm = false, generation }) =>
      call('startRecovery', {
        isConfirmed: confirm,
        generation,
        lastGeneration: node.guard.last?.generation,
        wallClockMs: node.machine.wallClockMs(),
      }),
  };
}
