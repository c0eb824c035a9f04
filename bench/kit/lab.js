import { program } from 'commander';
import { Network } from '../../lab/network.js';
import { requireLab } from '../../lab/requirements.js';

/** Ends the program with one line, on a machine that cannot run the lab or these tools. */
export function exitWithoutLab(moreTools) {
  try {
    requireLab(moreTools);
  } catch (error) {
    program.error(error.message);
  }
}

/** Runs `work` on a new lab network, which is gone afterwards. */
export async function withNetwork(work) {
  const network = await Network.create();
  try {
    return await work(network);
  } finally {
    await network.close();
  }
}
