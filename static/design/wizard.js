// Picks fill in their field, and links lead to a field.
const form = document.getElementById("design");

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

function followLink() {
  const target = location.hash.slice(1);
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
watchScan();
