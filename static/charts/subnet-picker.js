// Moves and resizes subnets on the wizard's chart, by rewriting their lines of "Subnet CIDR blocks".
const form = document.getElementById("design");
const field = form.elements.subnet_cidrs;
const [LARGEST, SMALLEST, THINNEST] = [16, 28, 0.4];
const unsent = new Map(); // a reply that is on its way knows nothing of these
let dragged;

const sizeOf = (prefix) => 2 ** (32 - prefix);
const text = ({ start, prefix }) => `${[24, 16, 8, 0].map((bits) => (start >>> bits) & 255).join(".")}/${prefix}`;
const overlap = (a, b) => a.start < b.start + sizeOf(b.prefix) && b.start < a.start + sizeOf(a.prefix);
const rowNamed = (name) => document.querySelector(`[data-subnet="${CSS.escape(name)}"]`);
const blockOf = (row) => parse(row.querySelector("rect").dataset.cidr);
const networkOf = (row) => parse(row.closest("[data-network]").dataset.network);

function parse(cidr) {
  const [address, prefix] = cidr.split("/");
  return { start: address.split(".").reduce((sum, octet) => sum * 256 + Number(octet), 0), prefix: Number(prefix) };
}

function freePlaces(row, prefix) {
  const network = networkOf(row);
  const bars = [...row.parentElement.querySelectorAll("rect[data-cidr]:not(.free)")];
  const taken = bars.filter((bar) => !row.contains(bar)).map((bar) => parse(bar.dataset.cidr));
  const length = Math.floor(2 ** (prefix - network.prefix));
  const places = Array.from({ length }, (_, index) => ({ start: network.start + index * sizeOf(prefix), prefix }));
  return places.filter((place) => !taken.some((other) => overlap(place, other)));
}

function nearest(places, address) {
  const distance = ({ start, prefix }) => Math.abs(start + sizeOf(prefix) / 2 - address);
  return places.reduce((best, place) => (distance(place) < distance(best) ? place : best), places[0]);
}

function draw(row, block) {
  const [network, bar, track] = [networkOf(row), row.querySelector("rect"), row.querySelector(".track")];
  const width = Math.max((100 * sizeOf(block.prefix)) / sizeOf(network.prefix), THINNEST);
  const start = Math.min((100 * (block.start - network.start)) / sizeOf(network.prefix), 100 - width);
  bar.setAttribute("x", `${start}%`);
  bar.setAttribute("width", `${width}%`);
  track.ariaValueNow = start;
  track.ariaValueText = bar.dataset.cidr = row.querySelector("code").textContent = text(block);
}

function choose(row, block, otherwise) {
  row.closest("figure").querySelector("[role=status]").textContent = block ? "" : otherwise;
  if (!block || text(block) === text(blockOf(row))) return;
  draw(row, block);
  unsent.set(row.dataset.subnet, block);
  // A subnet without a line would be allocated again, around this one.
  const entries = field.value.split(/[\n,]/).map((entry) => entry.trim()).filter(Boolean);
  for (const each of document.querySelectorAll("[data-subnet]")) {
    const at = entries.findIndex((entry) => entry.split("=")[0].trim() === each.dataset.subnet);
    if (at < 0 || each === row) entries[at < 0 ? entries.length : at] = `${each.dataset.subnet}=${text(blockOf(each))}`;
  }
  field.value = entries.join("\n");
  field.dispatchEvent(new Event("input", { bubbles: true }));
}

function resize(row, step) {
  const block = blockOf(row);
  const prefix = block.prefix + step;
  if (prefix < LARGEST || prefix > SMALLEST) return choose(row, null, `AWS allows subnets from /${LARGEST} to /${SMALLEST}.`);
  const place = nearest(freePlaces(row, prefix), block.start + sizeOf(Math.max(prefix, block.prefix)) / 2);
  choose(row, place, `No /${prefix} is free. Halve or move another subnet first.`);
}

function move(row, pick) {
  const { start, prefix } = blockOf(row);
  choose(row, pick(freePlaces(row, prefix), start), `No /${prefix} is free in that direction.`);
}

const KEYS = {
  ArrowLeft: (row) => move(row, (places, start) => places.findLast((place) => place.start < start)),
  ArrowRight: (row) => move(row, (places, start) => places.find((place) => place.start > start)),
  Home: (row) => move(row, (places) => places[0]),
  End: (row) => move(row, (places) => places.at(-1)),
  ArrowUp: (row) => resize(row, -1),
  ArrowDown: (row) => resize(row, 1),
};

// By name, since a reply may replace the chart in the middle of a drag.
function drag({ clientX }) {
  const row = dragged && rowNamed(dragged);
  if (!row) return;
  const [network, { prefix }] = [networkOf(row), blockOf(row)];
  const { left, width } = row.querySelector(".track").getBoundingClientRect();
  const address = network.start + ((clientX - left) / width) * sizeOf(network.prefix);
  const places = freePlaces(row, prefix);
  const stuck = places.every(({ start }) => start === blockOf(row).start);
  const moving = Math.abs(address - blockOf(row).start - sizeOf(prefix) / 2) > sizeOf(prefix) / 2;
  if (moving) choose(row, stuck ? null : nearest(places, address), `No other /${prefix} is free. Halve a subnet first.`);
}

document.addEventListener("keydown", (event) => {
  const row = event.target.matches(".track") && event.target.closest("[data-subnet]");
  if (!row || !(event.key in KEYS) || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  KEYS[event.key](row);
});
document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-resize]");
  if (button) resize(button.closest("[data-subnet]"), Number(button.dataset.resize));
});
document.addEventListener("pointerdown", (event) => {
  dragged = event.button === 0 && event.target.closest(".track")?.closest("[data-subnet]")?.dataset.subnet;
  if (event.pointerType === "mouse") drag(event); // a finger may only be about to scroll
});
document.addEventListener("pointermove", drag);
document.addEventListener("pointerup", (event) => {
  drag(event);
  dragged = null;
});
document.addEventListener("pointercancel", () => (dragged = null));
form.addEventListener("htmx:beforeSend", () => unsent.clear());
document.addEventListener("htmx:afterSwap", () => {
  for (const [name, block] of unsent) if (rowNamed(name)) draw(rowNamed(name), block);
});
