// Picks fill in their field, the editor numbers its lines, and links lead to a field or a line.
const form = document.getElementById("design");
const editor = document.getElementById("yaml");

function pick(button) {
  const input = document.getElementById(button.dataset.fills);
  if ("several" in button.dataset) {
    const words = input.value.split(/[,\s]+/).filter(Boolean);
    const others = words.filter((word) => word.toLowerCase() !== button.value);
    input.value = (others.length < words.length ? others : [...words, button.value]).join(", ");
  } else {
    input.value = button.value;
  }
  htmx.trigger(form, "picked");
  htmx.trigger(form, "refresh");
}

function numberLines() {
  const gutter = editor.previousElementSibling;
  gutter.textContent = editor.value.split("\n").map((_, index) => index + 1).join("\n");
  gutter.scrollTop = editor.scrollTop;
}

function selectLine(number) {
  const lines = editor.value.split("\n");
  const start = lines.slice(0, number - 1).reduce((sum, line) => sum + line.length + 1, 0);
  editor.focus();
  editor.setSelectionRange(start, start + (lines[number - 1] ?? "").length);
  editor.scrollTop = number * parseFloat(getComputedStyle(editor).lineHeight) - editor.clientHeight / 2;
}

function followLink() {
  const target = location.hash.slice(1);
  if (editor && target.startsWith("line-")) selectLine(Number(target.slice(5)));
  const field = target.startsWith("field-") && document.getElementById(target);
  if (!field) return;
  field.closest("details")?.toggleAttribute("open", true);
  field.querySelector("input:not([readonly]), select, textarea")?.focus();
}

let timer;
function watchScan() {
  clearTimeout(timer);
  if (form.querySelector("[data-refresh-soon]")) timer = setTimeout(() => htmx.trigger(form, "refresh"), 1500);
}

form.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-fills]");
  if (button) pick(button);
});
document.addEventListener("htmx:afterSettle", watchScan);
addEventListener("hashchange", followLink);
addEventListener("load", followLink);
if (editor) {
  editor.addEventListener("input", numberLines);
  editor.addEventListener("scroll", () => (editor.previousElementSibling.scrollTop = editor.scrollTop));
  numberLines();
}
watchScan();
