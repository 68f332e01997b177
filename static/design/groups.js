// The instance groups' filter, their subnets' buttons, and the list of instance types.
const form = document.getElementById("design");
const groups = [...form.querySelectorAll("div.group")];
const words = (text) => text.split(/[,\s]+/).filter(Boolean);

function toggle(input, word, chosen) {
  const others = words(input.value).filter((each) => each.toLowerCase() !== word.toLowerCase());
  input.value = (chosen ? [...others, word] : others).join(", ");
  input.dispatchEvent(new Event("input", { bubbles: true }));
}

// A filter changes nothing in the draft, so the form must neither save nor submit for it.
function onFilter(input, filter) {
  input?.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault());
  input?.addEventListener("input", (event) => {
    event.stopPropagation();
    filter(words(input.value.toLowerCase()));
  });
}

onFilter(document.getElementById("group-filter"), (wanted) => {
  for (const group of groups) {
    const text = [...group.querySelectorAll("[type=text], textarea")].map(({ value }) => value).join(" ").toLowerCase();
    group.hidden = !wanted.every((word) => text.includes(word));
  }
  document.getElementById("no-group-found").hidden = groups.some((group) => !group.hidden);
});

// A finding's link must lead to its group, even if the filter hides that.
document.addEventListener("click", ({ target }) => {
  const filter = target.closest('a[href*="#field-group-"]') && document.getElementById("group-filter");
  if (filter) Object.assign(filter, { value: "" }).dispatchEvent(new Event("input"));
});

function markSubnets() {
  for (const button of form.querySelectorAll("[data-subnet]")) {
    const chosen = words(button.closest(".field").querySelector("input").value);
    button.setAttribute("aria-pressed", chosen.includes(button.dataset.subnet));
  }
}

function offerSubnets(group) {
  const field = group.querySelector(".subnets");
  if (field.querySelector(".offers")) return;
  field.append(document.getElementById("subnet-choices").content.cloneNode(true));
  markSubnets();
}

for (const group of groups) {
  const fold = group.querySelector("details");
  fold.addEventListener("toggle", () => offerSubnets(group));
  if (fold.open) offerSubnets(group);
}
form.addEventListener("input", markSubnets);
document.addEventListener("htmx:afterSettle", markSubnets);

const dialog = document.getElementById("instance-types");
const search = dialog.querySelector("[type=search]");
const listed = new Map(
  JSON.parse(document.getElementById("listed-types").textContent).map(([name, vcpus, memory, architecture, price]) => [
    name,
    [`${vcpus}`, `${memory} GiB`, architecture, `$${price.toFixed(4)}`],
  ]),
);
const UNKNOWN = Array(4).fill("Unknown");
let target;

// "16 GiB" and "4 vCPUs" ask for exactly that size; any other word for a part of the name or architecture.
function matches(name, wanted) {
  const [vcpus, memory, architecture] = listed.get(name) ?? [];
  return wanted.every((word) => {
    const [, amount, unit] = word.match(/^([\d.]+)(gi?b|v?cpus?)$/) ?? [];
    if (unit) return unit.startsWith("g") ? memory === `${amount} GiB` : vcpus === amount;
    return name.includes(word) || architecture?.includes(word);
  });
}

function typeRow(name, chosen) {
  const row = document.createElement("tr");
  const box = Object.assign(document.createElement("input"), { type: "checkbox", value: name, checked: chosen });
  const label = Object.assign(document.createElement("label"), { className: "check mono" });
  label.append(box, name);
  row.insertCell().append(label);
  (listed.get(name) ?? UNKNOWN).forEach((textContent, index) => {
    Object.assign(row.insertCell(), { textContent, className: index === 2 ? "" : "number" });
  });
  row.classList.toggle("muted", !listed.has(name));
  return row;
}

function listTypes() {
  const wanted = words(search.value.toLowerCase().replace(/(\d)\s+(?=(gi?b|v?cpus?)\b)/g, "$1"));
  const chosen = words(target.value.toLowerCase());
  const typed = wanted.filter((word) => /^[a-z][\w-]*\.[\w-]*(nano|micro|small|medium|large|metal)[\w-]*$/.test(word));
  const names = [...new Set([...chosen, ...listed.keys(), ...typed])].filter((name) => matches(name, wanted));
  const body = dialog.querySelector("tbody");
  body.replaceChildren(...names.map((name) => typeRow(name, chosen.includes(name))));
  if (!names.length) Object.assign(body.insertRow().insertCell(), { colSpan: 5, className: "muted", textContent: "No listed type matches." });
  dialog.querySelector(".table-wrap").scrollTop = 0;
}

const showChosen = () => (document.getElementById("types-chosen").textContent = target.value || "None chosen");

onFilter(search, listTypes);
dialog.addEventListener("keydown", (event) => event.key === "Enter" && event.target.matches("input") && event.preventDefault());
dialog.addEventListener("input", (event) => {
  event.stopPropagation();
  toggle(target, event.target.value, event.target.checked);
  showChosen();
});

form.addEventListener("click", (event) => {
  const button = event.target.closest("[data-subnet], [data-types-for]");
  if (!button) return;
  const { subnet, typesFor, group } = button.dataset;
  if (subnet) return toggle(button.closest(".field").querySelector("input"), subnet, button.ariaPressed !== "true");
  target = document.getElementById(typesFor);
  dialog.querySelector("h2 span").textContent = group;
  search.value = "";
  dialog.showModal();
  listTypes();
  showChosen();
});
