// The editor of a lesson. One instance outlives the page's redraws, with its cursor, scrolling and undo.
import CodeMirror from "./vendor/codemirror.min.js";

const find = (selector) => document.querySelector(selector);
const sheet = Object.assign(document.createElement("link"), { rel: "stylesheet", href: "/static/vendor/codemirror.min.css" });
await new Promise((loaded) => ((sheet.onload = sheet.onerror = loaded), document.head.prepend(sheet)));

const editor = CodeMirror(() => {}, {
  lineNumbers: true,
  gutters: ["rounds-gutter", "CodeMirror-linenumbers"],
  indentUnit: 4,
  matchBrackets: true,
  autoCloseBrackets: true,
  dragDrop: false,
  screenReaderLabel: "The lesson's code. Escape leaves it.",
  extraKeys: {
    Tab: () => editor.execCommand(editor.somethingSelected() ? "indentMore" : "insertSoftTab"),
    "Shift-Tab": "indentLess",
    "Ctrl-/": () => editor.toggleComment({ indent: true }),
    "Cmd-/": () => editor.toggleComment({ indent: true }),
  },
});
const wrapper = editor.getWrapperElement();
editor.getScrollerElement().tabIndex = 0;
// By lesson: its text with the undo history, and the code that the inspector last said it has saved.
const opened = new Map();
let current = null;
let unmark = [];
let marked = "";
let pressed = "";
let place = null;

const isUnsaved = () => editor.getValue() !== current.saved;

// Copies the editor's text into the form, and keeps unsaved text in the browser's storage.
function noteText() {
  if (!find("#editor")) return;
  find("#editor textarea[name=code]").value = editor.getValue();
  find("#code").classList.toggle("unsaved", isUnsaved());
  const unsaved = isUnsaved() ? editor.getValue() : null;
  if (unsaved === current.stored) return;
  // sessionStorage is this tab's own. localStorage outlasts the tab, and may hold what another tab has typed.
  for (const storage of [sessionStorage, localStorage]) {
    if (unsaved !== null) storage.setItem(current.key, unsaved);
    else if (storage.getItem(current.key) === current.stored) storage.removeItem(current.key);
  }
  current.stored = unsaved;
}

// Shows a lesson's text. With `replaced`, as after Reset, the saved code takes the place of unsaved text too.
function open({ lesson, saved }, replaced) {
  if (!opened.has(lesson)) {
    const key = `code:${lesson}`;
    const stored = sessionStorage.getItem(key) ?? localStorage.getItem(key);
    opened.set(lesson, { key, saved, stored, text: CodeMirror.Doc(stored ?? saved, "python") });
  }
  if (current !== opened.get(lesson)) {
    clearMarks();
    editor.swapDoc((current = opened.get(lesson)).text);
    place = null;
  }
  // Code that another tab saved, or that Reset restored, goes in as an edit, so that Ctrl+Z brings the old text back.
  const follow = !isUnsaved() || replaced;
  current.saved = saved;
  if (follow && isUnsaved()) editor.replaceRange(saved, { line: 0, ch: 0 }, { line: editor.lineCount(), ch: 0 });
}

function clearMarks() {
  for (const undo of unmark.splice(0)) undo();
  editor.clearGutter("rounds-gutter");
}

// Marks the lines that returned a round or raised. The line numbers are those of the saved code, so with unsaved
// text the existing marks are left to move with their lines.
function markLines() {
  if (isUnsaved()) return;
  clearMarks();
  let wanted = null;
  for (const mark of document.querySelectorAll("#marks > *")) {
    const line = editor.getLineHandle(mark.dataset.line - 1);
    if (!line) continue;
    const { tone, exception } = mark.dataset;
    const chosen = "selected" in mark.dataset;
    const classes = `returned ${tone} ${chosen || exception ? "chosen" : ""}`;
    editor.addLineClass(line, "wrap", classes);
    unmark.push(() => editor.removeLineClass(line, "wrap"));
    if (mark.firstElementChild && (chosen || !editor.lineInfo(line).gutterMarkers)) {
      editor.setGutterMarker(line, "rounds-gutter", mark.firstElementChild.cloneNode(true));
    }
    if (exception) {
      const widget = editor.addLineWidget(line, Object.assign(document.createElement("div"), { className: "exception", textContent: exception }));
      unmark.push(() => widget.clear());
    }
    if (chosen || exception) wanted = { line: mark.dataset.line - 1, exception };
  }
  // While the user is typing, only an exception is worth scrolling to.
  const news = JSON.stringify([current.key, wanted]);
  if (wanted && news !== marked && (wanted.exception || !editor.hasFocus())) editor.scrollIntoView({ line: wanted.line, ch: 0 }, 80);
  marked = news;
}

// Puts the editor into the page that has just been swapped in, with its scrolling and focus as they were.
function draw() {
  const holder = find("#editor");
  if (!holder) return;
  const moved = wrapper.parentNode !== holder;
  if (moved) holder.append(wrapper);
  open(find("#code").dataset, moved && ["reset", "undo"].includes(pressed));
  editor.setOption("readOnly", find("#run").disabled);
  if (moved) editor.refresh();
  if (moved && place) editor.scrollTo(place.left, place.top);
  if (moved && place?.focused) editor.focus();
  noteText();
  markLines();
  if (!moved) return;
  // The results of these buttons, and a problem, appear above the rounds.
  if (["check", "explore", "table"].includes(pressed) || find("#problem")) find("#rounds").scrollTop = 0;
  pressed = "";
}

editor.on("changes", noteText);
editor.on("gutterClick", (_, line) => find(`#marks [data-line="${line + 1}"] a`)?.click());
document.addEventListener("htmx:before:swap", () => {
  if (wrapper.isConnected) place = { ...editor.getScrollInfo(), focused: editor.hasFocus() };
});
document.addEventListener("htmx:after:swap", draw);
document.addEventListener("submit", (event) => (pressed = event.submitter?.value), true);

addEventListener(
  "keydown",
  (event) => {
    const saving = event.key.toLowerCase() === "s" || (event.key === "Enter" && editor.hasFocus());
    if (!(saving && (event.ctrlKey || event.metaKey) && wrapper.isConnected)) return;
    event.preventDefault();
    event.stopPropagation();
    if (!event.repeat && !find("#run").disabled) find("#code").requestSubmit(find("#run"));
  },
  true,
);

document.addEventListener("click", (event) => {
  const line = event.target.closest("[data-go-to-line]")?.dataset.goToLine - 1;
  if (line >= 0) {
    editor.focus();
    editor.setCursor({ line, ch: Math.max(editor.getLine(line)?.search(/\S/), 0) });
    editor.scrollIntoView(null, 80);
  }
});

// Download gives the code on the screen, saved or not. It captures the click, which would fetch the saved file.
document.addEventListener(
  "click",
  (event) => {
    const link = event.target.closest("#download-code");
    if (!link) return;
    event.preventDefault();
    saveFile(new Blob([editor.getValue()], { type: "text/x-python" }), link.download);
  },
  true,
);

draw();
if (find("#run")?.disabled === false) {
  fetch("/lessons/warm", { method: "POST", headers: tokenHeaders() }).catch(() => {});
}
