// Describing elements, and bringing the page in line with a description. Text is never parsed as HTML.

const SVG = "http://www.w3.org/2000/svg";
const drawn = new WeakMap(); // by element: its attributes and its children when it was last drawn

/** While the server's answer is awaited, a box that was just ticked must not be drawn as it was before. */
export const held = { count: 0 };

/**
 * h("button.primary", {onclick}, "Save") describes an element. The attributes may be left out.
 * `key` tells apart the items of a list, and `mount` is called with the element once it is on the page.
 */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const hasAttributes = rest[0]?.constructor === Object && !("tag" in rest[0]);
  const attributes = hasAttributes ? { ...rest.shift() } : {};
  attributes.class = [...classes, attributes.class].filter(Boolean).join(" ") || null;
  return { tag, attributes, children: rest };
}

/** Elements that stay are kept, and with them the focus, the caret and the scroll position. */
export function render(parent, children) {
  const before = drawn.get(parent)?.children ?? new Map();
  const wanted = new Map(flattened([children], ""));
  for (const [key, node] of before) if (!wanted.has(key)) node.remove();

  const after = new Map();
  let next = parent.firstChild;
  for (const [key, child] of wanted) {
    const node = before.get(key) ?? created(child, parent);
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
    update(node, child);
    if (!before.has(key)) child.attributes?.mount?.(node);
    after.set(key, node);
  }
  drawn.set(parent, { ...drawn.get(parent), children: after });
}

/** A child without a key is known by its place, which a missing sibling does not shift. */
function* flattened(children, path) {
  for (const [place, child] of children.entries()) {
    if (Array.isArray(child)) yield* flattened(child, `${path}/${place}`);
    else if (child || child === 0) {
      const key = child.attributes?.key;
      yield [`${path}/${key === undefined ? place : `key ${key}`} ${child.tag}`, child];
    }
  }
}

function created(child, parent) {
  if (!child.tag) return document.createTextNode("");
  const isSvg = child.tag === "svg" || parent.namespaceURI === SVG;
  return isSvg ? document.createElementNS(SVG, child.tag) : document.createElement(child.tag);
}

function update(node, child) {
  if (!child.tag) {
    if (node.data !== String(child)) node.data = child;
    return;
  }
  const { key, mount, value, checked, ...attributes } = child.attributes;
  const isHeld = held.count > 0 && drawn.get(node)?.shown === `${value} ${checked}`;
  const before = drawn.get(node)?.attributes ?? {};
  for (const name of Object.keys({ ...before, ...attributes })) {
    if (attributes[name] !== before[name]) setAttribute(node, name, attributes[name]);
  }
  drawn.set(node, { ...drawn.get(node), attributes, shown: `${value} ${checked}` });
  render(node, child.children);
  if (isHeld) return;
  if (checked !== undefined) node.checked = checked;
  // A space that has just been typed is not saved, and must not be taken away.
  const isShown = node.tagName === "INPUT" && node.value.trim() === value;
  if (value !== undefined && !isShown && node.value !== String(value)) node.value = value;
  if (value !== undefined && node.tagName === "OPTION") node.setAttribute("value", value);
}

function setAttribute(node, name, value) {
  if (name.startsWith("on")) node[name] = value ?? null;
  else if (name === "style")
    node.style.cssText = value ?? ""; // the page's policy forbids the attribute
  else if (value === null || value === undefined || value === false) node.removeAttribute(name);
  else node.setAttribute(name, value === true ? "" : value);
}
