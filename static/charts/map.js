// Lights up what a resource of the map is connected to, and draws those edges.
const SVG = "http://www.w3.org/2000/svg";
const needs = (node) => node.dataset.needs.split(" ");

function shape(name, attributes) {
  const element = document.createElementNS(SVG, name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  return element;
}

function boxIn(map, node) {
  const { x, y, width, height } = node.getBoundingClientRect();
  const origin = map.getBoundingClientRect();
  return new DOMRect(x - origin.x, y - origin.y, width, height);
}

// A curve between the two sides that face each other.
function edge(from, to) {
  const middle = (box) => [box.x + box.width / 2, box.y + box.height / 2];
  let [[x1, y1], [x2, y2]] = [middle(from), middle(to)];
  let bend;
  const across = Math.max(to.left - from.right, from.left - to.right);
  if (across > Math.max(to.top - from.bottom, from.top - to.bottom)) {
    [x1, x2] = x2 > x1 ? [from.right, to.left] : [from.left, to.right];
    bend = `${(x1 + x2) / 2} ${y1} ${(x1 + x2) / 2} ${y2}`;
  } else {
    [y1, y2] = y2 > y1 ? [from.bottom, to.top] : [from.top, to.bottom];
    bend = `${x1} ${(y1 + y2) / 2} ${x2} ${(y1 + y2) / 2}`;
  }
  return [shape("path", { d: `M${x1} ${y1}C${bend} ${x2} ${y2}` }), shape("circle", { cx: x2, cy: y2, r: 3 })];
}

const holds = (box, node) =>
  box.matches(".heading") && box.parentElement.querySelector(`[data-node="${node.dataset.node}"]`);

function light(map, source = map.querySelector(".node[aria-current]")) {
  const edges = [];
  const distance = (node) => Math.abs(boxIn(map, node).x - boxIn(map, source).x);
  const nearest = new Map();
  for (const node of map.querySelectorAll("[data-node]")) {
    const number = node.dataset.node;
    const same = number === source?.dataset.node;
    const connected = !!source && (needs(source).includes(number) || needs(node).includes(source.dataset.node));
    node.classList.toggle("source", same);
    node.classList.toggle("lit", connected);
    // A group is drawn in each of its subnets, but gets one edge. Being inside needs none.
    if (!connected || !node.checkVisibility() || holds(node, source) || holds(source, node)) continue;
    if (!nearest.has(number) || distance(node) < distance(nearest.get(number))) nearest.set(number, node);
  }
  for (const node of nearest.values()) edges.push(...edge(boxIn(map, source), boxIn(map, node)));
  map.querySelector(".edges").replaceChildren(...edges);
}

let pointedAt;
function follow({ target }) {
  const node = target.closest("[data-node]") ?? undefined;
  if (node === pointedAt) return;
  const map = (node ?? pointedAt).closest(".map");
  pointedAt = node;
  if (map) light(map, node);
}

document.addEventListener("pointerover", follow);
document.addEventListener("focusin", follow);
document.addEventListener("click", ({ target }) => {
  const node = target.closest("[data-node]");
  if (!node) return;
  const map = node.closest(".map");
  for (const other of map.querySelectorAll("[aria-current]")) other.removeAttribute("aria-current");
  node.setAttribute("aria-current", "true");
  light(map);
});

const resized = new ResizeObserver((entries) => entries.forEach(({ target }) => light(target)));
const watch = (part) => part.querySelectorAll(".map").forEach((map) => resized.observe(map));
watch(document);
document.addEventListener("htmx:load", ({ target }) => watch(target));
document.addEventListener("selectionmoved", () => document.querySelectorAll(".map").forEach((map) => light(map)));
