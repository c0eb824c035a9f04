import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Agent } from './agent.js';
import { until } from './until.js';

export const SERF_TOOLS = { serf: 'serf' };

// Serf logs these as they happen. Its event stream and handlers get them up to seconds later, in batches.
const MEMBER_LINE = /serf: EventMember(Join|Update|Failed|Leave): (\S+)/;
const REFUTATION_LINE = /memberlist: Refuting a (suspect|dead) message/;
const CHANGES = {
  Join: { status: 'ALIVE', reason: 'joined' },
  Update: { status: 'ALIVE', reason: 'updated' },
  Failed: { status: 'DEAD', reason: 'silent' },
  Leave: { status: 'DEAD', reason: 'left' },
};

/** One run of `serf agent` on a host, with default settings. It is read like a `Daemon`, but never shows SUSPECT. */
export class SerfAgent extends Agent {
  #isReady = false;
  /** Serf says here, not on standard error, why it could not start. */
  #lastLine = '';

  /** `onEvent` gets `member` events, and `refuted` when this agent denies a rumour about itself. */
  constructor(host, { id, bind, seeds }, onEvent) {
    const config = { node_name: id, bind, start_join: seeds.filter((seed) => seed !== bind) };
    const file = join(host.dir, 'serf.json');
    writeFileSync(file, JSON.stringify(config));
    super(host.spawn('serf', ['agent', '-config-file', file]));
    this.host = host;
    this.config = config;
    this.id = id;
    this.log.on('line', (line) => {
      this.#lastLine = line || this.#lastLine;
      this.#isReady ||= line.includes('Log data will now stream in');
      if (REFUTATION_LINE.test(line)) onEvent({ event: 'refuted', id });
      const [, change, member] = line.match(MEMBER_LINE) ?? [];
      if (!change) return;
      this.view.set(member, { event: 'member', id: member, ...CHANGES[change] });
      onEvent(this.view.get(member));
    });
  }

  async ready() {
    await until(() => this.#isReady || !this.isUp, `Serf on ${this.id} to be ready`);
    if (this.#isReady) return this;
    const { stderr } = await this.exited;
    throw new Error(`Serf on ${this.id} did not start: ${stderr || this.#lastLine}`);
  }
}
