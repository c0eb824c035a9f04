import { program } from 'commander';
import { Network } from '../../lab/network.js';
import { requireLab, requireTools } from '../../lab/requirements.js';

/** Ends the program with one line, on a machine that cannot run the lab or these tools. */
export const exitWithoutLab = (moreTools) => exitUnless(() => requireLab(moreTools));

export const exitWithoutTools = (tools) => exitUnless(() => requireTools(tools));

function exitUnless(check) {
  try {
    check();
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
