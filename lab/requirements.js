import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';

/** Each program, and the Debian package that has it. */
const NETWORK_TOOLS = {
  ip: 'iproute2',
  nft: 'nftables',
  unshare: 'util-linux',
  nsenter: 'util-linux',
  setpriv: 'util-linux',
};
export const DELAY_TOOLS = { vde_switch: 'vde-switch', wirefilter: 'vde-wirefilter' };

const isOnPath = (program) =>
  (process.env.PATH ?? '').split(delimiter).some((dir) => existsSync(resolve(dir, program)));

/** Throws an error that says what this machine lacks, and how to mend that. */
export function requireLab(moreTools = {}) {
  if (process.platform !== 'linux') refuse('needs Linux, for its network namespaces. Run it in a Linux machine');
  if (process.getuid() !== 0) refuse('needs root, to make network namespaces. Run it with sudo');

  requireTools({ ...NETWORK_TOOLS, ...moreTools });

  const { status, stderr } = spawnSync('unshare', ['--net', '--mount', 'true'], { encoding: 'utf8' });
  if (status !== 0) refuse(`may not make namespaces here (${stderr.trim()}). Run a container with --privileged`);
}

/** `tools` has programs or absolute paths, each with its Debian package. */
export function requireTools(tools) {
  const missing = Object.entries(tools).filter(([program]) => !isOnPath(program));
  if (missing.length === 0) return;
  const programs = missing.map(([program]) => program).join(', ');
  const packages = [...new Set(missing.map(([, name]) => name))].join(' ');
  refuse(`cannot find ${programs}. Run "apt-get install ${packages}"`);
}

function refuse(problem) {
  throw Object.assign(new Error(`LAB_UNAVAILABLE: The fault lab ${problem}.`), { code: 'LAB_UNAVAILABLE' });
}
