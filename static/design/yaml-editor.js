// Puts Ace in front of the manifest's text area, which stays what the form sends and autosaves.
const source = document.getElementById("yaml");
const atCursor = document.getElementById("yaml-at-cursor");
const ANNOTATIONS = { error: "error", warning: "warning", note: "info" };
// These would load more of Ace, or take a key from the page or the browser.
const UNWANTED = ["showSettingsMenu", "openCommandPalette", "openCommandPallete", "modeSelect", "gotoline", "goToNextError", "goToPreviousError", "findnext", "findprevious"];

ace.config.set("useStrictCSP", true); // Ace's styles come from its style sheet
const box = Object.assign(document.createElement("div"), { id: "yaml-editor" });
source.after(box);
const session = ace.createEditSession(source.value);
session.setOptions({ useWorker: false, mode: "ace/mode/yaml", newLineMode: "unix", tabSize: 2, useSoftTabs: true });
const editor = ace.edit(box, {
  session,
  theme: { cssClass: "yaml-theme" },
  behavioursEnabled: false, // no quote or bracket that wasn't typed
  enableKeyboardAccessibility: true,
  showFoldWidgets: false,
  showPrintMargin: false,
  textInputAriaLabel: "Manifest",
  useSvgGutterIcons: true,
});
editor.commands.removeCommands(Object.fromEntries(UNWANTED.map((name) => [name, name])));
editor.renderer.setScrollMargin(8, 8);
editor.renderer.setPadding(8);
editor.renderer.scroller.setAttribute("aria-describedby", "yaml-keys");
document.fonts.ready.then(() => editor.renderer.updateFontSize());

// Someone may have begun to type before this script ran.
const hadFocus = document.activeElement === source;
editor.moveCursorToPosition(session.doc.indexToPosition(hadFocus ? source.selectionStart : 0));
source.hidden = true;
document.getElementById("yaml-keys").hidden = atCursor.hidden = false;
if (hadFocus) editor.focus();
source.labels[0].addEventListener("click", () => editor.focus());

let copying = false; // once for all the changes of one command, such as "replace all"
function copyToSource() {
  copying = false;
  source.value = session.getValue();
  source.dispatchEvent(new Event("input", { bubbles: true }));
}
session.on("change", () => {
  if (!copying) queueMicrotask(copyToSource);
  copying = true;
});
box.addEventListener("input", (event) => event.stopPropagation()); // a search is no edit

let tinted = [];
function markFindings() {
  const { lines, findings } = JSON.parse(document.getElementById("yaml-findings").textContent);
  // With more or fewer lines, they are about another text: an older one, or one merged with another tab's.
  const current = lines === session.getLength() ? findings : [];
  session.setAnnotations(current.map(({ line, severity, text }) => ({ row: line - 1, type: ANNOTATIONS[severity], severity, text })));
}

function tintLines() {
  for (const marker of tinted) session.removeMarker(marker);
  tinted = session.getAnnotations().filter(({ severity }) => severity !== "note")
    .map(({ row, severity }) => session.addMarker(new ace.Range(row, 0, row, 1), `flagged ${severity}`, "fullLine"));
  describeLine();
}

function describeLine() {
  const { row } = editor.getCursorPosition();
  const found = session.getAnnotations().filter((each) => each.row === row);
  const text = found.length ? `Line ${row + 1}: ${found.map((each) => each.text).join(" ")}` : "";
  if (text === atCursor.textContent) return;
  atCursor.textContent = text;
  atCursor.className = found[0]?.severity ?? "";
}

function goTo(hash) {
  const line = Number(/^#line-(\d+)$/.exec(hash)?.[1]);
  if (!line) return false;
  const row = Math.min(line, session.getLength()) - 1;
  editor.resize(true);
  editor.selection.setRange(new ace.Range(row, 0, row, session.getLine(row).length), true);
  editor.scrollToLine(row, true, false);
  box.scrollIntoView({ block: "nearest" });
  editor.focus();
  return true;
}

session.on("changeAnnotation", tintLines);
// Once lines have moved, the marks are wrong until the next save brings new ones.
session.on("change", ({ start, end }) => start.row !== end.row && session.getAnnotations().length && session.clearAnnotations());
editor.on("changeSelection", describeLine);
document.addEventListener("htmx:afterSwap", markFindings);
document.getElementById("preview").addEventListener("click", (event) => {
  if (goTo(event.target.closest("a[href]")?.hash)) event.preventDefault();
});
addEventListener("hashchange", () => goTo(location.hash));
addEventListener("load", () => goTo(location.hash));
markFindings();
