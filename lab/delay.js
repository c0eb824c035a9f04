import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { until } from './until.js';

/**
 * Puts a wire that holds up every frame, both ways, between a host and the bridge. It runs in user space, because
 * not every kernel has netem:   host - side bridge - tap - vde_switch - wirefilter - tap - bridge
 */
export async function delayLink(fabric, { port, dir }, delayMs, jitterMs) {
  const [side, near, far] = ['side', 'near', 'far'].map((part) => `${port}${part}`);
  const ip = (...commands) => fabric.run('ip', ['-batch', '-'], commands.join('\n'));
  const socket = join(dir, 'wire');
  // Both programs stop at the end of their input, so it is held open.
  const options = { stdio: ['pipe', 'ignore', 'ignore'] };

  ip(`link add ${side} up type bridge`, `tuntap add ${near} mode tap`, `tuntap add ${far} mode tap`);
  ip(`link set ${near} master ${side} up`, `link set ${far} master bridge0 up`);
  fabric.spawn('vde_switch', ['--hub', '--tap', near, '--sock', socket], options);
  await until(() => existsSync(join(socket, 'ctl')), 'vde_switch to listen');
  fabric.spawn('wirefilter', ['-v', `${socket}:tap://${far}`, '-d', `${delayMs}+${jitterMs}`], options);
  const isForwarding = (tap) => ip(`link show ${tap}`).includes('state UP');
  await until(() => isForwarding(near) && isForwarding(far), 'wirefilter to connect');
  ip(`link set ${port} master ${side}`);
}
