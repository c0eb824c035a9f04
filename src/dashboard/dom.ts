const SVG = 'http://www.w3.org/2000/svg';
/** Marks that reorder text. Even `bdi` does not hold them all in. */
const REORDERING = /[\u202a-\u202e\u2066-\u2069]/g;

/** Content, or attributes. What is falsy is left out, so that a condition can stand in line. */
export type Part =
  string | Node | Record<string, string | number | boolean> | false | null | undefined | readonly Part[];

export const byId = (id: string): HTMLElement => document.getElementById(id) as HTMLElement;

/** Users' text, with each such mark spelt out as `node ls` does. */
export const legible = (text: string): string =>
  text.replace(REORDERING, (mark) => `\\u${mark.charCodeAt(0).toString(16)}`);

/** `html('td.number', { title }, 'text')`. Strings become text nodes, so no member's text is ever read as markup. */
export const html = (selector: string, ...parts: Part[]): Element =>
  build((tag) => document.createElement(tag), selector, parts);
export const svg = (selector: string, ...parts: Part[]): Element =>
  build((tag) => document.createElementNS(SVG, tag), selector, parts);

function build(create: (tag: string) => Element, selector: string, parts: Part[]): Element {
  const [tag = '', ...classes] = selector.split('.');
  const element = create(tag);
  if (classes.length > 0) element.classList.add(...classes);
  for (const part of (parts as unknown[]).flat(5).filter(Boolean)) {
    if (typeof part === 'string') element.append(legible(part));
    else if (part instanceof Node) element.append(part);
    else
      for (const [name, value] of Object.entries(part as object))
        element.setAttribute(name, name === 'title' ? legible(value) : value);
  }
  return element;
}

/**
 * Gives an element these children by changing only what differs, so that focus, scroll and selection survive.
 * A child with a `data-key` keeps its element as others come and go around it.
 */
export function show(id: string, ...children: Part[]): void {
  patchChildren(byId(id), html('div', ...children));
}

function patchChildren(live: Node, wanted: Node): void {
  const [present, children] = [byKey(live), byKey(wanted)];
  for (const [key, child] of present) if (!children.has(key)) child.remove();
  let next = live.firstChild;
  for (const [key, child] of children) {
    const kept = present.get(key);
    if (kept === next) next = next.nextSibling;
    else live.insertBefore(kept ?? child, next);
    if (kept) patch(kept, child);
  }
}

function byKey({ childNodes }: Node): Map<string | number, ChildNode> {
  return new Map(Array.from(childNodes, (child, index) => [(child as HTMLElement).dataset?.key ?? index, child]));
}

function patch(live: ChildNode, wanted: ChildNode): void {
  if (live.isEqualNode(wanted)) return;
  if (live.nodeName !== wanted.nodeName || !(live instanceof Element && wanted instanceof Element)) {
    live.replaceWith(wanted);
    return;
  }
  for (const name of live.getAttributeNames()) if (!wanted.hasAttribute(name)) live.removeAttribute(name);
  for (const { name, value } of wanted.attributes) live.setAttribute(name, value);
  patchChildren(live, wanted);
}
