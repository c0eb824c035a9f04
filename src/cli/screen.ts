import { print } from './output.js';

const HOME = '\x1b[H';
const CLEAR_LINE_END = '\x1b[K';
const CLEAR_BELOW = '\x1b[J';

/** Paints over the last frame without flicker, cut to the terminal's height. */
export function redraw(frame: string): void {
  const lines = frame.split('\n');
  const room = Math.max(3, (process.stdout.rows || 24) - 1);
  const shown =
    lines.length > room
      ? [...lines.slice(0, room - 2), `… ${lines.length - room + 1} more lines`, ...lines.slice(-1)]
      : lines;
  print(`${HOME}${shown.map((line) => line + CLEAR_LINE_END).join('\n')}${CLEAR_BELOW}`);
}
