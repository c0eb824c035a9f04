import { ForgeError, messageOf } from '../../protocol/core/errors.js';

export function listenError(error: unknown, setting: string, addr: string): ForgeError {
  if ((error as NodeJS.ErrnoException).code === 'EADDRINUSE') {
    return new ForgeError(
      'ADDRESS_IN_USE',
      `${addr} is in use. Stop what holds it, or set "${setting}" to another port.`,
    );
  }
  const remedy = `Set "${setting}" to an address of this machine, and a port that this user may open.`;
  return new ForgeError('ADDRESS_UNAVAILABLE', `Cannot listen on ${addr} (${messageOf(error)}). ${remedy}`);
}
