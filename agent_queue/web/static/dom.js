// Views describe what they want with `h`, and `patch` makes the page so, in place. An element that stays is never
// replaced, so it keeps its focus, selection, scroll position, typed text and a press that is under way.
// Strings only ever become text nodes, so nothing that a user or an agent wrote can turn into markup.

const SVG = "http://www.w3.org/2000/svg";
const described = new WeakMap();

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

// `key` tells an element from its siblings. With `own`, a function, the children are left to that.
export const h = (tag, attributes = {}, ...children) => ({ tag, attributes, children: present(children) });
export const svg = (tag, attributes = {}, ...children) => ({ ...h(tag, attributes, children), namespace: SVG });
export const byId = (id) => document.getElementById(id);

export function patch(parent, ...content) {
  const wanted = present(content);
  const old = Map.groupBy(parent.childNodes, (node) => identity(described.get(node)));
  const nodes = wanted.map((each) => old.get(identity(each))?.shift() ?? create(each));
  for (const leftover of [...old.values()].flat()) leftover.remove();
  const focused = document.activeElement;
  let next = parent.firstChild;
  nodes.forEach((node, index) => {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
    update(node, wanted[index]);
  });
  if (focused !== document.activeElement && focused?.isConnected) focused.focus({ preventScroll: true });
}

const identity = (each) => (each?.tag ? `${each.tag} ${each.attributes.key ?? ""}` : "text");

function create({ tag, namespace }) {
  if (!tag) return document.createTextNode("");
  return namespace ? document.createElementNS(namespace, tag) : document.createElement(tag);
}

function update(node, wanted) {
  if (!wanted.tag) {
    if (node.data !== String(wanted)) node.data = wanted;
    return;
  }
  if (described.get(node) === wanted) return;
  const before = described.get(node)?.attributes ?? {};
  described.set(node, wanted);
  for (const name of Object.keys({ ...before, ...wanted.attributes })) {
    if (wanted.attributes[name] !== before[name]) assign(node, name, wanted.attributes[name]);
  }
  if (wanted.attributes.own) wanted.attributes.own(node);
  else patch(node, wanted.children);
}

function assign(element, name, value) {
  const attribute = name === "key" ? "data-key" : name;
  if (name === "own") return;
  if (name.startsWith("on")) element[name] = value ?? null;
  else if (name === "value") element.value = value ?? "";
  else if (name === "style") Object.assign(element.style, value);
  else if (value == null || value === false) element.removeAttribute(attribute);
  else element.setAttribute(attribute, value);
}
