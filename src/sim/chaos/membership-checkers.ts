import type { MemberChange } from '../../protocol/membership/view/status.js';
import type { Cluster } from '../cluster.js';
import type { SimNode } from '../node.js';
import { Violation } from './faults.js';

// These judge from events, listings and the simulator's own knowledge of the truth. They share no logic with the protocol.

const SEVERITY = { ALIVE: 0, SUSPECT: 1, DEAD: 2 };
/** Long enough for a suspicion that began under a fault to have run its course. */
const RECOVERY_MS = 6000;
/** The longest backoff, and then the time that a restarted actor takes to say which members are gone. */
const RELEARN_MS = 12_000;

/** Watches every member event, throughout a run. */
export class MembershipCheckers {
  readonly #told = new Map<SimNode, Map<string, MemberChange>>();
  /** The highest incarnation that each id has been seen to hold itself. */
  readonly #issued = new Map<string, number>();
  readonly #beforeReset = new WeakSet<MemberChange>();
  readonly #crashedAtMs = new Map<SimNode, number>();
  readonly #joined = new Set<SimNode>();
  readonly #troubledAtMs = new Map<string, number>();

  constructor(private readonly cluster: Cluster) {
    cluster.observers.add((node, event) => {
      const told = this.#told.get(node) ?? new Map<string, MemberChange>();
      this.#told.set(node, told);
      if (event.event === 'joined') this.#joined.add(node);
      if (event.event === 'warning' && event.code === 'ACTOR_RESTARTED') this.#noteCrash(node, told);
      if (event.event === 'reaped') told.delete(event.id);
      if (event.event !== 'member') return;
      // A restarted actor announces each member anew.
      const last = told.get(event.id);
      this.#checkForward(node, last && this.#beforeReset.has(last) ? undefined : last, event);
      this.#checkIssued(node, event);
      if (event.status === 'DEAD' && event.previous !== 'DEAD') this.#checkVerdict(node, event);
      told.set(event.id, event);
    });
  }

  /** Call when a fault has just begun, and when one is about to end. */
  noteTrouble(): void {
    const { nodes, clock } = this.cluster;
    for (const a of nodes) {
      this.#noteIssued(a);
      for (const b of nodes) if (this.#isTroubled(a, b)) this.#troubledAtMs.set(`${a.host} ${b.host}`, clock.nowMs);
    }
  }

  /** What still differs between the views, or from the truth. Nothing, once the cluster has converged. */
  disagreement(): string | undefined {
    const { up } = this.cluster;
    const truth = up.flatMap((node) => node.members().filter(({ id }) => id === node.id));
    const expected = essence(truth);
    for (const node of up) {
      if (up.length > 1 && !this.#joined.has(node)) return `${node.host} has not said that it has joined`;
      const held = essence(node.members().filter(({ status }) => status !== 'DEAD'));
      if (held !== expected) return `${node.host} holds ${held}, but the members themselves say ${expected}`;
    }
    return undefined;
  }

  /** A program that follows the events must end up with the table. */
  checkEventsAddUp(): void {
    for (const node of this.cluster.up.filter((up) => !this.#isUnwell(up))) {
      const told = essence([...(this.#told.get(node)?.values() ?? [])], false);
      const held = essence(node.members(), false);
      if (told !== held) throw new Violation('events add up', `${node.host} announced ${told}, but holds ${held}`);
    }
  }

  #isUnwell(node: SimNode): boolean {
    const crashedAtMs = this.#crashedAtMs.get(node) ?? -Infinity;
    if (!node.isWell || this.cluster.clock.nowMs - crashedAtMs < RELEARN_MS) return true;
    // A pause can put the restart off.
    return crashedAtMs > -Infinity && !node.membership.snapshotOfView().some(({ event }) => event === 'synced');
  }

  #noteCrash(node: SimNode, told: ReadonlyMap<string, MemberChange>): void {
    this.#crashedAtMs.set(node, this.cluster.clock.nowMs);
    this.#noteIssued(node);
    if (!node.threads.get('membership')?.isAlive) for (const change of told.values()) this.#beforeReset.add(change);
  }

  #checkForward(node: SimNode, before: MemberChange | undefined, after: MemberChange): void {
    if ((before?.status ?? null) !== after.previous) {
      throw new Violation('events add up', `${node.host} skipped a status of ${after.id}`);
    }
    if (before && (after.incarnation - before.incarnation || SEVERITY[after.status] - SEVERITY[before.status]) < 0) {
      const [from, to] = [before, after].map(({ status, incarnation }) => `${status} at ${incarnation}`);
      throw new Violation('views only move forward', `${node.host} took ${after.id} from ${from} back to ${to}`);
    }
  }

  #checkIssued(node: SimNode, { id, incarnation }: MemberChange): void {
    if (id === node.id) this.#issued.set(id, Math.max(incarnation, this.#issued.get(id) ?? 0));
    else this.#noteIssued(this.cluster.node(id));
    if (incarnation > (this.#issued.get(id) ?? 0)) {
      throw new Violation('only a member raises its incarnation', `${node.host} holds ${id} at ${incarnation}`);
    }
  }

  #noteIssued({ id, membership }: SimNode): void {
    this.#issued.set(id, Math.max(membership.table.get(id)?.incarnation ?? 0, this.#issued.get(id) ?? 0));
  }

  #checkVerdict(judge: SimNode, { id, previous, reason }: MemberChange): void {
    const accused = this.cluster.node(id);
    const isEarlierBoot = judge.membership.table.get(id)?.boot !== accused.boot;
    const hasLeft = accused.membership.table.get(id)?.status === 'DEAD';
    // A newcomer takes its first view as it finds it.
    if (!accused.isUp || isEarlierBoot || hasLeft || previous === null) return;
    const calmMs = this.cluster.clock.nowMs - (this.#troubledAtMs.get(`${judge.host} ${accused.host}`) ?? -Infinity);
    // A port is closed while its actor is restarted.
    const isFounded = reason === 'silent' || this.#crashedAtMs.has(accused) || !accused.isWell;
    if (isFounded && (this.#isTroubled(judge, accused) || calmMs < RECOVERY_MS)) return;
    throw new Violation(
      'no healthy neighbour is declared DEAD',
      `${judge.host} declared ${id} DEAD (${reason}), although they could talk`,
    );
  }

  #isTroubled(a: SimNode, b: SimNode): boolean {
    return this.#isUnwell(a) || this.#isUnwell(b) || this.cluster.network.links.isCut(a.host, b.host);
  }
}

type Listed = Pick<MemberChange, 'id' | 'addr' | 'status' | 'incarnation' | 'ready' | 'cordoned' | 'tags'>;

function essence(members: readonly Listed[], withIncarnation = true): string {
  const lines = members.map(({ id, addr, status, incarnation, ready, cordoned, tags }) => {
    const notes = [withIncarnation && incarnation, !ready && 'unready', cordoned && 'cordoned'];
    return [id, addr, status, ...notes, Object.entries(tags).join()].filter(Boolean).join(' ');
  });
  return `[${lines.sort().join('; ')}]`;
}
