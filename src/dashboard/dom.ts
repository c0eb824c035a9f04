const SVG = 'http://www.w3.org/2000/svg';

/** Content, or attributes. What is falsy is left out, so that a condition can stand in line. */
export type Part =
  string | Node | Record<string, string | number | boolean> | false | null | undefined | readonly Part[];

export const byId = (id: string): HTMLElement => document.getElementById(id) as HTMLElement;

/** `html('td.number', { title }, 'text')`. Strings become text nodes, so no member's text is ever read as markup. */
export const html = (selector: string, ...parts: Part[]): Element =>
  build((tag) => document.createElement(tag), selector, parts);
export const svg = (selector: string, ...parts: Part[]): Element =>
  build((tag) => document.createElementNS(SVG, tag), selector, parts);

function build(create: (tag: string) => Element, selector: string, parts: Part[]): Element {
  const [tag = '', ...classes] = selector.split('.');
  const element = create(tag);
  if (classes.length > 0) element.classList.add(...classes);
  for (const part of (parts as unknown[]).flat(3).filter(Boolean)) {
    if (typeof part === 'string' || part instanceof Node) element.append(part);
    else for (const [name, value] of Object.entries(part as object)) element.setAttribute(name, value);
  }
  return element;
}

/** Gives an element these children by changing only what differs, so that focus, scroll and selection survive. */
export function show(id: string, ...children: Part[]): void {
  patchChildren(byId(id), html('div', ...children));
}

function patchChildren(live: Node, wanted: Node): void {
  const [present, children] = [[...live.childNodes], [...wanted.childNodes]];
  for (const extra of present.slice(children.length)) extra.remove();
  for (const [index, child] of children.entries()) {
    if (present[index]) patch(present[index], child);
    else live.appendChild(child);
  }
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
