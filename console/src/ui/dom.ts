// Making and updating elements. A string only ever becomes a text node or an attribute's value.

export type Child = Node | string | number | false | null | undefined | Child[];

const HANDLERS = [
  "onclick",
  "onchange",
  "oninput",
  "onsubmit",
  "onpointermove",
  "onpointerleave",
] as const;
type Handlers = Partial<Pick<GlobalEventHandlers, (typeof HANDLERS)[number]>>;

/** `key` tells `update` which element is the same one as before. */
export type Attributes = Handlers & Record<string, unknown>;

/** Controls, and the characters that reorder the text around them. */
const DECEPTIVE = /[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

export function spell(character: string): string {
  const code = character.codePointAt(0) ?? 0;
  return code < 0x100 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u{${code.toString(16)}}`;
}

export function nodesOf(child: Child, nodes: Node[] = []): Node[] {
  if (Array.isArray(child)) for (const each of child) nodesOf(each, nodes);
  else if (child instanceof Node) nodes.push(child);
  else if (child || child === 0) nodes.push(new Text(String(child).replace(DECEPTIVE, spell)));
  return nodes;
}

function furnish<E extends Element>(element: E, attributes: Attributes, children: Child): E {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") Object.assign(element, { [name]: value });
    else if (value !== undefined && value !== false)
      element.setAttribute(name === "key" ? "data-key" : name, value === true ? "" : String(value));
  }
  for (const node of nodesOf(children)) element.append(node);
  return element;
}

export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Attributes = {},
  ...children: Child[]
) {
  return furnish(document.createElement(tag), attributes, children);
}

export function svg(
  tag: keyof SVGElementTagNameMap,
  attributes: Attributes = {},
  ...children: Child[]
): SVGElement {
  return furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** These are set by the user's doing, and outlast an update. */
const STATE = ["open", "aria-busy"];

function copy(old: Node, next: Node): void {
  if (!(old instanceof Element && next instanceof Element)) {
    if (old.nodeValue !== next.nodeValue) old.nodeValue = next.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames())
    if (!next.hasAttribute(name) && !STATE.includes(name)) old.removeAttribute(name);
  for (const { name, value } of next.attributes)
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  for (const name of HANDLERS) Object.assign(old, { [name]: (next as Handlers)[name] });
  update(old, [...next.childNodes]);
}

const identityOf = (node: Node): string =>
  `${node.nodeName} ${node instanceof Element ? node.getAttribute("data-key") : ""}`;

/**
 * Gives `parent` these children, and keeps the elements that it has where it can, so that focus, a
 * selection and a click in progress survive. A handler must thus find its element by its event.
 */
export function update(parent: Element, children: Child): void {
  const spare = new Map<string, ChildNode[]>();
  for (const node of [...parent.childNodes].reverse()) {
    const alike = spare.get(identityOf(node)) ?? [];
    alike.push(node);
    spare.set(identityOf(node), alike);
  }
  const wanted = nodesOf(children).map((next) => {
    const old = spare.get(identityOf(next))?.pop();
    if (old && old !== next) copy(old, next);
    return old ?? next;
  });
  for (const alike of spare.values()) for (const node of alike) node.remove();
  let place = parent.firstChild;
  for (const node of wanted) {
    if (node === place) place = place.nextSibling;
    else parent.insertBefore(node, place);
  }
}
