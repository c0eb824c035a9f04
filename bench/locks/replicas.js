import { fileURLToPath } from 'node:url';
import { Agent } from '../../lab/agent.js';
import { until } from '../../lab/until.js';
import { withNetwork } from '../kit/lab.js';
import { nowMs, within } from '../kit/timing.js';

const REPLICA = fileURLToPath(new URL('./replica.js', import.meta.url));
const COUNT = 3;
const CALM_MS = 1000;

/** Three replicas of one side, each on a host of a lab of their own, and the steps that they take. */
export class Replicas {
  /** Oldest first. */
  all = [];
  /** `{ tenure, atMs, replica }`, since the owner's last step before `forget`. */
  steps = [];
  #settingsOf;
  #freeHosts = [];
  #started = 0;

  static run(side, work) {
    return withNetwork((network) =>
      side.serve(network, async (settingsOf) => {
        const replicas = Object.assign(new Replicas(), { network });
        replicas.#settingsOf = settingsOf;
        for (let host = 0; host <= COUNT; host++) replicas.#freeHosts.push(await network.addHost(`app${host}`));
        while (replicas.all.length < COUNT) await replicas.start();
        await replicas.untilOneOwner();
        return work(replicas);
      }),
    );
  }

  get owner() {
    return this.steps.at(-1).replica;
  }

  /** Starts a new instance, with a new id. With `timeForMs` it only times locks, and has a `pairMs`. */
  async start(more) {
    const [id, host] = [`r${++this.#started}`, this.#freeHosts.shift()];
    const settings = JSON.stringify({ ...this.#settingsOf(id, host), ...more });
    const replica = Object.assign(new Agent(host.spawn(process.execPath, [REPLICA, settings])), { id, host });
    replica.log.on('line', (line) => {
      const news = JSON.parse(line);
      if (!news.tenure) return Object.assign(replica, news);
      if (replica.tenure !== news.tenure) Object.assign(replica, { tenure: news.tenure, sinceMs: news.atMs });
      this.steps.push({ ...news, replica });
    });
    this.all.push(replica);
    await this.#until(() => replica.isReady || replica.pairMs, `${id} to start`);
    return replica;
  }

  async end(replica, signal) {
    this.all.splice(this.all.indexOf(replica), 1);
    await within(replica.end(signal), `${replica.id} to end`);
    this.#freeHosts.push(replica.host);
  }

  forget() {
    this.steps = this.steps.slice(-1);
  }

  /** Waits until one replica has had the job to itself for a while. */
  untilOneOwner() {
    return this.#until(() => {
      const recent = this.steps.slice(this.steps.findLastIndex(({ atMs }) => atMs < nowMs() - CALM_MS) + 1);
      const isAlone = recent.length > 0 && recent.every(({ replica }) => replica === this.owner);
      return isAlone && this.all.includes(this.owner) && this.owner.sinceMs < nowMs() - CALM_MS;
    }, 'one owner');
  }

  async #until(condition, what) {
    const ended = () => this.all.find(({ isUp }) => !isUp);
    await until(() => ended() || condition(), what);
    if (ended()) throw new Error(`${ended().id} ended by itself: ${(await ended().exited).stderr}`);
  }
}
