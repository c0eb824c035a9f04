import { randomBytes, randomInt } from 'node:crypto';
import { startHostPulse } from '../actors/membership/host-pulse.js';
import { threads } from '../actors/runtime/actor-thread.js';
import { leaseClock } from '../actors/runtime/clocks.js';
import { withUserKey } from '../config/user-key.js';
import { BLANK_STATE } from '../protocol/membership/io.js';
import { claimDataDir } from '../storage/data-dir.js';
import { StateFile } from '../storage/state-file.js';
import { TokenGuard } from '../storage/token-guard.js';
import type { MetricsRegistry } from './forge-node.js';
import type { Machine } from './machine.js';
import { requirePermissions } from './permissions.js';

/** Threads, files and sockets. `registry` is the application's, which gets the metrics too. */
export function realMachine(registry?: MetricsRegistry): Machine {
  return {
    platform: threads,
    workClock: leaseClock,
    wallClockMs: () => Date.now(),

    async claim(given, defer) {
      const config = withUserKey(given);
      const { dataDir, quorum, socketGroup, stuckAfterMs } = config;
      requirePermissions(config);
      const claim = dataDir ? await claimDataDir(dataDir, socketGroup !== undefined) : undefined;
      if (claim) defer(claim.release);
      const stateFile = dataDir ? new StateFile(dataDir, config) : undefined;
      const saved = (await stateFile?.load()) ?? BLANK_STATE;
      const guard = new TokenGuard(dataDir);
      if (quorum) await guard.load(quorum);
      const { pulse, stop } = startHostPulse(stuckAfterMs);
      defer(stop);
      const session = claim?.session ?? randomBytes(8).toString('hex');
      return {
        config,
        boot: randomInt(2 ** 32),
        session,
        deadSession: claim?.deadSession,
        saved,
        stateFile,
        guard,
        pulse,
      };
    },

    // Each part is loaded only by a node that has it.
    async serve(node, config, defer) {
      const { http, dataDir, socketGroup } = config;
      const observer = (http || registry) && new (await import('../api/http/observer.js')).Observer(node, config);
      if (observer && registry)
        defer((await import('../api/http/metrics.js')).addMetrics(registry as never, node, config, observer));
      const listener =
        observer &&
        http &&
        (await (await import('../api/http/listener.js')).openListener(node, http, config, observer));
      if (listener) defer(listener.close);
      if (dataDir) defer(await (await import('../api/socket-server.js')).openControl(node, dataDir, socketGroup));
      return listener?.addr;
    },
  };
}
