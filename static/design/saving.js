// Until the server has confirmed an edit, the tab keeps it, and the page doesn't say that it is saved.
const form = document.getElementById("design");
const { key, page, edits } = form.elements;
const conflict = document.getElementById("yaml-conflict");
const RETRY = 3000;
const prefix = `draft ${key.value} `;

let confirmed = conflict?.hidden === false ? -1 : Number(edits.value);
let sent;
let problem = "";
let leaving = false;
let timer;
const unsaved = () => Number(edits.value) > confirmed;

function showStatus() {
  if (!unsaved()) return;
  const status = document.getElementById("saved");
  status.textContent = problem ? `Not saved. ${problem}` : "Saving…";
  status.className = problem ? "error toned" : "";
}

function keep() {
  const entries = [...new FormData(form)].map(([name, value]) => [
    name,
    name !== "yaml" && value.includes("PRIVATE KEY") ? "PRIVATE KEY" : value,
  ]);
  try {
    sessionStorage.setItem(prefix + page.value, JSON.stringify({ url: location.href, entries }));
    return true;
  } catch {
    return false; // too large
  }
}

// Sends what an earlier page of this tab couldn't, as that page would have.
function sendKept() {
  const saved = JSON.parse(form.dataset.editsSaved);
  for (const name of Object.keys(sessionStorage).filter((each) => each.startsWith(prefix))) {
    const { url, entries } = JSON.parse(sessionStorage.getItem(name));
    const values = { ...Object.fromEntries(entries), csrfmiddlewaretoken: form.elements.csrfmiddlewaretoken.value };
    sessionStorage.removeItem(name);
    if (saved[values.page] >= Number(values.edits)) continue;
    const again = Object.assign(document.createElement("form"), { method: "post", action: url, enctype: "multipart/form-data" });
    for (const [name, value] of Object.entries(values)) {
      again.append(Object.assign(document.createElement("input"), { type: "hidden", name, value }));
    }
    form.inert = true;
    return document.body.appendChild(again).submit();
  }
}

let kept = false;
function edited() {
  edits.value = Number(edits.value) + 1;
  if (form.hasAttribute("data-new") && !new URLSearchParams(location.search).has("key")) {
    const url = new URL(location);
    url.searchParams.set("key", key.value);
    history.replaceState(history.state, "", url);
  }
  kept = keep();
  showStatus();
}
form.addEventListener("input", edited);
form.addEventListener("picked", edited);

form.addEventListener("htmx:beforeRequest", (event) => {
  if (leaving) event.preventDefault(); // it would arrive after the button that was pressed
  sent = Number(edits.value);
  clearTimeout(timer);
});
form.addEventListener("htmx:beforeOnLoad", ({ detail: { xhr } }) => {
  if (xhr.getResponseHeader("HX-Redirect")) leaving = kept; // to sign in again
  if (!xhr.getResponseHeader("HX-Replace-Url")) return;
  [confirmed, problem] = [sent, ""];
  form.removeAttribute("data-new");
  if (conflict) conflict.hidden = true;
  if (!unsaved()) sessionStorage.removeItem(prefix + page.value);
});
form.addEventListener("htmx:afterRequest", ({ detail: { xhr } }) => {
  if (xhr.status === 0 || xhr.status === 429 || xhr.status >= 500) {
    problem = "Sheerplan isn't answering. Keep this tab open: it tries again.";
    timer = setTimeout(() => htmx.trigger(form, "refresh"), RETRY);
  } else if (xhr.status >= 400) {
    const explained = xhr.getResponseHeader("Content-Type")?.startsWith("text/plain");
    problem = explained ? xhr.responseText : `The server answered ${xhr.status}. Reload the page to try again.`;
    if (conflict && xhr.status === 409) conflict.hidden = false;
  }
  showStatus();
});

form.addEventListener("submit", (event) => {
  if (problem && !navigator.onLine) return event.preventDefault(); // it would end on the browser's error page
  leaving = event.submitter?.name !== "download";
});
addEventListener("pageshow", () => (leaving = false));

// The tab may be closing, and what it keeps goes with it.
addEventListener("beforeunload", (event) => {
  if (leaving || !unsaved()) return;
  if (problem || !navigator.onLine || !navigator.sendBeacon(location.href, new FormData(form))) event.preventDefault();
});

// Until its first save, a draft is what the address says: its revision, its VPC.
document.addEventListener("click", ({ target }) => {
  const link = target.closest('a[href^="?step="]');
  if (link) link.search = new URLSearchParams({ ...Object.fromEntries(new URLSearchParams(location.search)), step: new URL(link).searchParams.get("step") });
});

sendKept();
