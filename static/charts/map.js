// The map's behaviour: following a card's traffic, the arrow keys, and before and after.
const all = (root, selector) => [...root.querySelectorAll(selector)];
const isShown = (element) => getComputedStyle(element).display !== "none";

// The arrows that lead to a box or on from it, as far as they go.
function trace(arrows, box, near, far) {
  const next = arrows.filter((arrow) => arrow.dataset[near] === box);
  const rest = arrows.filter((arrow) => !next.includes(arrow));
  return next.flatMap((arrow) => [arrow, ...trace(rest, arrow.dataset[far], near, far)]);
}

function light(map, pointed = map.querySelector(".node[aria-current]")) {
  const { card, needs = "", panel, box } = pointed?.dataset ?? {};
  const lit = new Set();
  for (const way of box ? [".arrow.in", ".arrow.out"] : []) {
    const arrows = all(map, way).filter(isShown);
    for (const arrow of [...trace(arrows, box, "from", "to"), ...trace(arrows, panel ?? box, "to", "from")]) lit.add(arrow);
  }
  const ends = new Set([...lit].flatMap(({ dataset }) => [dataset.from, dataset.to]));
  // A source's traffic passes the gateway, so it takes two arrows.
  const gateway = map.querySelector(".gateway")?.dataset.box;
  for (const arrow of all(map, ".arrow")) {
    const first = arrow.matches(".in") && arrow.dataset.to === gateway && ends.has(arrow.dataset.from);
    arrow.classList.toggle("lit", first || lit.has(arrow));
  }
  for (const other of all(map, "[data-box]")) {
    const related = needs.split(" ").includes(other.dataset.card) || other.dataset.needs?.split(" ").includes(card);
    other.classList.toggle("lit", !!related || ends.has(other.dataset.box));
    other.classList.toggle("pointed", other === pointed);
  }
}

let pointedAt;
function follow({ target }) {
  const box = target.closest("[data-box]") ?? undefined;
  if (box === pointedAt) return;
  const map = (box ?? pointedAt).closest(".map");
  pointedAt = box;
  if (map) light(map, box);
}

// The nearest box in a direction. One that lies straight ahead is preferred.
const DIRECTIONS = { ArrowLeft: ["x", -1], ArrowRight: ["x", 1], ArrowUp: ["y", -1], ArrowDown: ["y", 1] };
function neighbour(box, boxes, [axis, sign]) {
  const span = (element, along) => {
    const { left, right, top, bottom } = element.getBoundingClientRect();
    return along === "x" ? [left, right] : [top, bottom];
  };
  const across = axis === "x" ? "y" : "x";
  const [[start, end], [low, high]] = [span(box, axis), span(box, across)];
  const distance = (other) => {
    const [[from, to], [otherLow, otherHigh]] = [span(other, axis), span(other, across)];
    const ahead = sign > 0 ? from - end : start - to;
    return ahead < -4 ? Infinity : ahead + 4 * Math.max(otherLow - high, low - otherHigh, 0);
  };
  const [nearest] = boxes.map((other) => [distance(other), other]).sort(([a], [b]) => (a > b) - (a < b));
  return nearest[0] < Infinity ? nearest[1] : box;
}

function onKey(event) {
  const frame = event.target.closest(".map-scroll");
  if (!frame || event.altKey || event.ctrlKey || event.metaKey) return;
  const boxes = all(frame, "[data-box]").filter(isShown);
  const box = event.target.closest("[data-box]");
  if (event.key in DIRECTIONS) (box ? neighbour(box, boxes, DIRECTIONS[event.key]) : boxes[0]).focus();
  else if (event.key === "Home" || event.key === "End") boxes.at(event.key === "Home" ? 0 : -1).focus();
  else if (box && (event.key === "Enter" || event.key === " ")) box.dispatchEvent(new MouseEvent("click", { bubbles: true }));
  else return;
  event.preventDefault();
}

function show(map, view) {
  if (view) map.dataset.view = view;
  else delete map.dataset.view;
  for (const button of all(map, "button[data-view]")) button.ariaPressed = button.dataset.view === view;
  light(map);
}

// Not pointerover, which also fires when the arrow keys scroll the map under a resting pointer.
document.addEventListener("pointermove", follow);
document.addEventListener("focusin", follow);
document.addEventListener("keydown", onKey);
document.addEventListener("selectionmoved", () => all(document, ".map").forEach((map) => light(map)));
document.addEventListener("click", ({ target }) => {
  const map = target.closest(".map");
  const view = target.closest("button[data-view]")?.dataset.view;
  if (!map) return;
  if (target.closest("[data-unfold]")) {
    const table = map.querySelector("#map-table");
    table.open = true;
    table.querySelector("summary").focus();
    table.scrollIntoView();
  }
  if (view === undefined) return;
  show(map, view);
  const url = new URL(location);
  if (view) url.searchParams.set("view", view);
  else url.searchParams.delete("view");
  history.replaceState(null, "", url);
});

const asked = new URLSearchParams(location.search).get("view");
for (const button of all(document, ".map button[data-view]")) if (button.dataset.view === asked) show(button.closest(".map"), asked);
