const SVG = 'http://www.w3.org/2000/svg';

export const byId = (id) => document.getElementById(id);

/** `html('td.number', { title }, 'text')`. Strings become text nodes, so no member's text is ever read as markup. */
export const html = (selector, ...parts) => build((tag) => document.createElement(tag), selector, parts);
export const svg = (selector, ...parts) => build((tag) => document.createElementNS(SVG, tag), selector, parts);

function build(create, selector, parts) {
  const [tag, ...classes] = selector.split('.');
  const element = create(tag);
  if (classes.length > 0) element.classList.add(...classes);
  for (const part of parts.flat(2).filter(Boolean)) {
    if (typeof part === 'string' || part instanceof Node) element.append(part);
    else for (const [name, value] of Object.entries(part)) element.setAttribute(name, value);
  }
  return element;
}

/** Gives an element these children by changing only what differs, so that focus, scroll and selection survive. */
export function show(id, ...children) {
  patchChildren(byId(id), html('div', ...children));
}

function patchChildren(live, wanted) {
  const [present, children] = [[...live.childNodes], [...wanted.childNodes]];
  for (const extra of present.slice(children.length)) extra.remove();
  for (const [index, child] of children.entries()) {
    if (present[index]) patch(present[index], child);
    else live.append(child);
  }
}

function patch(live, wanted) {
  if (live.isEqualNode(wanted)) return;
  if (live.nodeName !== wanted.nodeName || !(live instanceof Element)) return live.replaceWith(wanted);
  for (const name of live.getAttributeNames()) if (!wanted.hasAttribute(name)) live.removeAttribute(name);
  for (const { name, value } of wanted.attributes) live.setAttribute(name, value);
  patchChildren(live, wanted);
}
