// What every page does: theme, copying, dialogs, htmx swaps and failed requests.
const root = document.documentElement;
const toast = document.getElementById("toast");

function switchTheme() {
  const dark = matchMedia("(prefers-color-scheme: dark)").matches;
  // The first click always changes what is seen; the third goes back to following the system.
  const order = dark ? ["light", "dark"] : ["dark", "light"];
  const next = order[order.indexOf(root.dataset.theme) + 1];
  if (next) {
    localStorage.theme = root.dataset.theme = next;
  } else {
    delete localStorage.theme;
    delete root.dataset.theme;
  }
}

function complain(text) {
  toast.querySelector("div").textContent = text;
  toast.hidden = false;
}

async function copy(button) {
  const text = button.dataset.copy || button.parentElement.querySelector("pre").textContent;
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    return complain("The browser refused to copy. Select the text instead.");
  }
  button.toggleAttribute("data-copied", true);
  setTimeout(() => button.removeAttribute("data-copied"), 1200);
}

function settle(part) {
  for (const time of part.querySelectorAll("time[datetime]")) {
    time.title = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "long" });
  }
  part.querySelector("[data-take-focus]")?.focus();
  part.querySelector("dialog[data-refused]")?.showModal();
}

document.addEventListener("click", ({ target }) => {
  if (target.closest(".theme-switch")) switchTheme();
  if (target.closest("[data-copy]")) copy(target.closest("[data-copy]"));
  if (target.closest("[data-close]")) target.closest("dialog").close();
  if (target.closest("#toast")) toast.hidden = true;
  const opener = target.closest("[data-open]");
  if (opener) document.getElementById(opener.dataset.open).showModal();
});

// A second submit would replace the first one's reply, which may hold a new token or session. A
// download or a stopped request leaves the page as it is, so the form works again after a pause.
const PAUSE = 2000;
let sent;
addEventListener("submit", (event) => {
  const { target: form, submitter, timeStamp } = event;
  if (event.defaultPrevented || form.getAttribute("method") !== "post") return;
  if (sent?.form === form && sent.submitter === submitter && timeStamp - sent.timeStamp < PAUSE) event.preventDefault();
  else sent = { form, submitter, timeStamp };
});
addEventListener("pageshow", () => (sent = undefined));

// A poll that ends reloads the page. While someone fills in a form, it offers a link instead, and so
// it does in the reply to a refused form, which a reload would send again.
let typing = Boolean(document.querySelector("[data-posted]"));
document.addEventListener("input", ({ target }) => (typing ||= target.form?.method === "post"));
document.addEventListener("htmx:beforeOnLoad", (event) => {
  const { elt, xhr } = event.detail;
  const ended = elt.matches("[hx-trigger^=every]") && xhr.getResponseHeader("HX-Refresh");
  if (!ended || !(typing || document.querySelector("dialog[open]"))) return;
  event.preventDefault();
  const href = location.pathname + location.search;
  elt.replaceWith(Object.assign(document.createElement("a"), { href, textContent: "Show the result" }));
});

// A swap keeps open and scrolled whatever was, as long as it has an ID.
let unfolded = [];
let scrolled = [];
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const selection = getSelection();
  const selecting = !selection.isCollapsed && detail.target.contains(selection.anchorNode);
  // A poll would take a button from under a click, or undo a selection. The next one will do.
  if (detail.requestConfig.elt.matches("[hx-trigger^=every]") && (selecting || document.querySelector(":active"))) {
    detail.shouldSwap = false;
  }
  scrolled = [...detail.target.querySelectorAll("[id][tabindex]")].map((box) => [box.id, box.scrollLeft, box.scrollTop]);
  unfolded = [...detail.target.querySelectorAll("details[id][open]")].map((fold) => fold.id);
});
document.addEventListener("htmx:afterSwap", () => {
  for (const id of unfolded) document.getElementById(id)?.toggleAttribute("open", true);
  for (const [id, left, top] of scrolled) document.getElementById(id)?.scrollTo(left, top);
  toast.hidden = true;
});
document.addEventListener("htmx:load", ({ target }) => settle(target));
document.addEventListener("htmx:sendError", () =>
  complain("Sheerplan can't be reached, so this page may be out of date."),
);
document.addEventListener("htmx:responseError", ({ detail: { xhr } }) => {
  const explained = xhr.getResponseHeader("Content-Type")?.startsWith("text/plain");
  complain(explained ? xhr.responseText : `The server answered ${xhr.status}, so this page may be out of date. Reload it.`);
});
