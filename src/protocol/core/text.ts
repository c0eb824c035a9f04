/** By code unit, so that every node sorts alike whatever its locale. */
export function compareText(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0;
}

export function byId(a: { readonly id: string }, b: { readonly id: string }): number {
  return compareText(a.id, b.id);
}

const utf8 = new TextEncoder();

export function byteLength(text: string): number {
  return /^[ -~]*$/.test(text) ? text.length : utf8.encode(text).length;
}

/** Users' text inside one of our sentences: quoted, on one line, and of bounded length. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 140 ? `${text.slice(0, 140)}…` : text);
}

/** Users' text inside a command that an operator may paste into a shell. */
export function shellWord(text: string): string {
  return /^\w[\w.:@-]*$/.test(text) ? text : `${text.startsWith('-') ? '-- ' : ''}'${text.replaceAll("'", "'\\''")}'`;
}

const NAMED = 8;

export function listed(ids: readonly string[], total = ids.length): string {
  return ids.slice(0, NAMED).join(', ') + (total > NAMED ? ` and ${total - NAMED} more` : '');
}

/** Control characters, line separators and the marks that reorder text. */
const UNPRINTABLE = /[\p{Cc}\p{Zl}\p{Zp}\u202a-\u202e\u2066-\u2069]/gu;

/** Users' text as it may reach a terminal or a log. The escapes are JSON's, so a line of JSON keeps its meaning. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
