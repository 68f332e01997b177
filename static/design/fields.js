// Keeps the inputs in line with the saved manifest, and `untouched` in line with what they showed.
const form = document.getElementById("design");
const untouched = form.elements.untouched;
const shown = JSON.parse(untouched.value);
const inputs = new Map([...form.elements].filter(({ name }) => name in shown).map((input) => [input.name, input]));
const valueOf = (input) => (input.type === "checkbox" ? String(input.checked) : input.value);
const rowKeys = (values) => JSON.stringify(Object.entries(values).filter(([name]) => name.endsWith("-key")));
let sent = new Map();
let saved = {};

// Until the reply comes, a changed field counts as changed, even if it is typed back meanwhile.
function noteSent() {
  sent = new Map([...inputs].map(([name, input]) => [name, valueOf(input)]));
  saved = {};
  for (const [name, value] of sent) if (value !== shown[name]) shown[name] = null;
  untouched.value = JSON.stringify(shown);
}

function showSaved() {
  for (const [name, value] of Object.entries(saved)) {
    const input = inputs.get(name);
    const typing = input === document.activeElement && input.matches("[type=text], textarea");
    if (typing || valueOf(input) !== shown[name] || value === shown[name]) continue;
    if (input.type === "checkbox") input.checked = value === "true";
    else input.value = value;
    shown[name] = value;
  }
  untouched.value = JSON.stringify(shown);
}

function takeReply() {
  const reply = document.getElementById("saved-values");
  if (!reply) return;
  const values = JSON.parse(reply.querySelector("[name=untouched]").value);
  reply.remove();
  // Rows came or went: a plain save brings the page with the new table.
  if (rowKeys(values) !== rowKeys(shown)) return form.requestSubmit();
  Object.assign(shown, Object.fromEntries(sent));
  saved = values;
  showSaved();
  for (const cell of form.querySelectorAll(".groups [type=text]")) {
    const error = document.getElementById(`${cell.id}_error`);
    cell.ariaInvalid = error && "true";
    if (error) cell.setAttribute("aria-describedby", error.id);
    else cell.removeAttribute("aria-describedby");
  }
}

form.addEventListener("htmx:beforeSend", noteSent);
form.addEventListener("submit", noteSent);
form.addEventListener("focusout", () => setTimeout(showSaved));
document.addEventListener("htmx:afterSwap", takeReply);
