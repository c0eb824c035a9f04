import { POSTGRES_TOOLS } from '../../lab/postgres.js';
import { DELAY_TOOLS, requireLab } from '../../lab/requirements.js';

/** Runs before any test, so that a machine that cannot run the lab hears why, once. */
export function setup() {
  try {
    requireLab({
      ...DELAY_TOOLS,
      curl: 'curl',
      python3: 'python3',
      etcd: 'etcd-server',
      ...POSTGRES_TOOLS,
      'redis-server': 'redis-server',
      openssl: 'openssl',
      ss: 'iproute2',
      pgrep: 'procps',
      tcpdump: 'tcpdump',
      'tcpreplay-edit': 'tcpreplay',
    });
  } catch (error) {
    console.error(error.message);
    process.exit(1);
  }
}
