// Saves the map as a file that needs no style sheet, so that any viewer shows it alike.
const SVG = "http://www.w3.org/2000/svg";
const MARGIN = 16;
const STYLES = [
  ...["color", "fill", "stroke", "stroke-width", "stroke-dasharray"],
  ...["font-family", "font-size", "font-weight", "text-anchor", "text-decoration-line"],
];
const OF_THE_PAGE = /^(class|role|tabindex|aria-|data-)/;

// A mixed colour computes to color(srgb …), which only browsers read.
function portable(value) {
  if (value === "rgba(0, 0, 0, 0)") return "none";
  const mixed = value.match(/^color\(srgb (\S+) (\S+) ([^ )]+)/);
  return mixed ? `rgb(${mixed.slice(1).map((part) => Math.round(part * 255))})` : value.replace(/^url\(".*(#.+)"\)/, "url($1)");
}

function styled(original, inherited) {
  const style = getComputedStyle(original);
  if (style.display === "none" && !original.matches("defs, title")) return "";
  const copy = original.cloneNode(false);
  for (const name of copy.getAttributeNames()) if (OF_THE_PAGE.test(name)) copy.removeAttribute(name);
  for (const name of STYLES) {
    const value = style.getPropertyValue(name);
    if (value !== inherited?.getPropertyValue(name)) copy.setAttribute(name.replace("-line", ""), portable(value));
  }
  // An icon takes its colour from where it is used.
  const asItIs = (child) => child.nodeType !== Node.ELEMENT_NODE || child.matches("defs > g");
  copy.append(...[...original.childNodes].map((child) => (asItIs(child) ? child.cloneNode(true) : styled(child, style))));
  return copy;
}

function element(name, attributes) {
  const created = document.createElementNS(SVG, name);
  for (const [key, value] of Object.entries(attributes)) created.setAttribute(key, value);
  return created;
}

function asFile(drawing, title, caption) {
  const svg = styled(drawing);
  const box = drawing.viewBox.baseVal;
  const [x, y, width, height] = [box.x - MARGIN, box.y - MARGIN, box.width + 2 * MARGIN, box.height + 3 * MARGIN];
  for (const [name, value] of Object.entries({ width, height, viewBox: `${x} ${y} ${width} ${height}` })) svg.setAttribute(name, value);
  const fill = getComputedStyle(document.body).backgroundColor;
  svg.prepend(Object.assign(element("title", {}), { textContent: title }), element("rect", { x, y, width, height, fill }));
  const place = { x: 0, y: box.height + MARGIN, "font-size": 11, fill: getComputedStyle(caption).color };
  svg.append(Object.assign(element("text", place), { textContent: caption.textContent }));
  return new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" });
}

document.addEventListener("click", ({ target }) => {
  const map = target.closest("[data-save-map]")?.closest(".map");
  if (!map) return;
  const { name, view } = map.dataset;
  // A copy, without what is selected or lit. It has its styles only while it is in the page.
  const drawing = map.appendChild(map.querySelector(".drawing").cloneNode(true));
  for (const part of drawing.querySelectorAll(".lit, .pointed, [aria-current]")) {
    part.classList.remove("lit", "pointed");
    part.removeAttribute("aria-current");
  }
  const href = URL.createObjectURL(asFile(drawing, `Map of ${name}`, map.querySelector(".left-out")));
  drawing.remove();
  const download = `${[name, "map", view].filter(Boolean).join("-")}.svg`;
  Object.assign(document.createElement("a"), { href, download }).click();
  URL.revokeObjectURL(href);
});
