// Selecting a resource: it opens in the drawer, and stays in the URL and in every tab's link.
const drawer = document.getElementById("drawer");
let opener;

function withResource(href, address) {
  const url = new URL(href);
  if (address) url.searchParams.set("resource", address);
  else url.searchParams.delete("resource");
  return url;
}

function mark(address) {
  for (const element of document.querySelectorAll("[data-resource]")) {
    const stands = [element.dataset.resource, ...(element.dataset.parts ?? "").split("\n")];
    if (address && stands.includes(address)) element.setAttribute("aria-current", "true");
    else element.removeAttribute("aria-current");
  }
  document.dispatchEvent(new Event("selectionmoved"));
}

async function select(address) {
  const url = withResource(location.href, address);
  history.replaceState(null, "", url);
  for (const tab of document.querySelectorAll(".tabs a")) tab.href = withResource(tab.href, address);
  mark(address);
  if (!address) {
    drawer.replaceChildren();
    return opener?.focus();
  }
  await htmx.ajax("GET", url.pathname + url.search, { target: drawer });
  drawer.scrollTop = 0;
  drawer.querySelector("button")?.focus({ preventScroll: true });
  drawer.scrollIntoView({ block: "nearest" });
}

if (drawer) {
  const markSelected = () => mark(new URLSearchParams(location.search).get("resource"));
  markSelected();
  document.addEventListener("htmx:afterSettle", markSelected);
  document.addEventListener("click", ({ target }) => {
    const picked = target.closest("[data-resource]");
    if (picked && !drawer.contains(picked)) opener = picked;
    if (picked) select(picked.dataset.resource);
  });
  document.addEventListener("keydown", ({ key }) => {
    if (key === "Escape" && !document.querySelector("dialog[open]")) select("");
  });
}

// A tab is a page of its own, which should open where the last one was scrolled to.
document.querySelector(".tabs")?.addEventListener("click", () => (sessionStorage.scrolledTo = scrollY));
if (sessionStorage.scrolledTo) scrollTo(0, Number(sessionStorage.scrolledTo));
delete sessionStorage.scrolledTo;
