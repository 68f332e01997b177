// Keyboard shortcuts. They only move and open; none approves or applies.
const palette = document.getElementById("palette");
const keysOn = document.getElementById("keys-on");

function step(stops, by) {
  const shown = [...stops].filter((stop) => stop.checkVisibility());
  const at = shown.indexOf(document.activeElement);
  shown[Math.min(Math.max(at + by, 0), shown.length - 1)]?.focus();
}

const rows = () => document.querySelectorAll("main [data-row]");
const singleKeys = {
  "/": () => (document.querySelector("main input[type=search]") ?? openPalette()).focus(),
  "?": () => document.getElementById("keys").showModal(),
  j: () => step(rows(), 1),
  k: () => step(rows(), -1),
};

function openPalette() {
  if (!palette.open) palette.showModal();
  const input = palette.querySelector("input");
  input.select();
  return input;
}

document.addEventListener("keydown", (event) => {
  const typing = event.target.closest("input, textarea, select, dialog");
  if (event.ctrlKey || event.metaKey) {
    if (event.key !== "k") return;
    openPalette();
  } else if (palette.open && event.key.startsWith("Arrow") && /Up|Down/.test(event.key)) {
    step(palette.querySelectorAll("input, a"), event.key === "ArrowDown" ? 1 : -1);
  } else if (!typing && !event.altKey && keysOn.checked && event.key in singleKeys) {
    singleKeys[event.key]();
  } else {
    return;
  }
  event.preventDefault();
});

palette.addEventListener("click", ({ target }) => target === palette && palette.close());
keysOn.checked = !localStorage.keysOff;
keysOn.addEventListener("change", () => (localStorage.keysOff = keysOn.checked ? "" : "yes"));
