// The playground's controls. All that they show comes from runner.py, and goes in as text.
const $ = (id) => document.getElementById(id);
const { defaults, preview, bytes, words } = JSON.parse($("playground-data").textContent);
const say = (key, values) => words[key].replace(/{(\w+)}/g, (_, name) => values[name]);
const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);
const signed = (number) => (number > 0 ? `+${number}` : `−${-number}`);
const view = () => document.querySelector("[name=view]:checked").value;
const ticks = [...document.querySelectorAll("[name=tool]")];
const tabs = [...document.querySelectorAll("#play [role=tab]")];
const MAX_SECONDS = 4;
const TEXTS = ["agents", "claude", "identity", "draft"];
// The draft becomes the code on Run. `files` and `class` list what each tab's Reset has replaced.
const ORIGINAL = { ...defaults, draft: defaults.code, files: [], class: [] };
const PANELS = { files: ["agents", "claude", "identity", "tools"], class: ["code", "draft"] };
const STORAGE_KEY = new URL(".", import.meta.url).pathname; // One for both languages.
const PAUSE_MS = 1500; // Keystrokes in one field with less than this between them are one edit.

let unsaved = {}; // Edits that the browser would not store.
let state = latest();
let shown = { state: ORIGINAL, view: "now" }; // The last request that gave a prompt.
let before = null; // The state when the last edit began, with the last class that worked.
let failedCode = null; // The class that the error on the page is about.
let loopedCode = null; // A class that had to be stopped. Only Run tries it again.
let lastEdit = {};

function latest() {
  try {
    return { ...ORIGINAL, ...JSON.parse(localStorage.getItem(STORAGE_KEY)), ...unsaved };
  } catch {
    return { ...ORIGINAL, ...unsaved }; // Storage is turned off.
  }
}

function save(changes) {
  unsaved = { ...unsaved, ...changes };
  state = latest(); // Read again, so as to keep what another browser tab has saved.
  // Store only what differs, so that a new version of the course reaches the other fields.
  const edited = Object.entries(state).filter(([name, value]) => !same(value, ORIGINAL[name]));
  try {
    localStorage.setItem(STORAGE_KEY, JSON.stringify(Object.fromEntries(edited)));
    unsaved = {};
  } catch {} // Storage is full or turned off, and the next line says so.
  $("unsaved").hidden = same(unsaved, {});
  showStale();
}

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function showFields() {
  for (const name of TEXTS.filter((name) => $(name).value !== state[name])) {
    // Use a new element. The old one's Ctrl+Z would replay old keystrokes on the new text.
    const hadFocus = $(name) === document.activeElement;
    $(name).replaceWith(Object.assign($(name).cloneNode(), { value: state[name] }));
    if (hadFocus) $(name).focus({ preventScroll: true });
  }
  for (const tick of ticks) tick.checked = state.tools.includes(tick.value);
  for (const panel in PANELS) $(`undo-${panel}`).hidden = !state[panel].length;
}

function showPart({ source, pieces: [start, marked, end], tokens, change }, sources) {
  const text = element("div", "text", start, marked && element("mark", "", marked), end);
  text.classList.toggle("separator", /^[\n-]+$/.test(text.textContent) && !source);
  if (!source) return text;
  const name = sources[source.split(":")[0]] ?? source;
  const size = say("tokens", { tokens }) + (change ? ` (${signed(change)})` : "");
  const part = element("div", "part", element("div", "label", element("b", "", name), size), text);
  part.dataset.source = source;
  return part;
}

function showPrompt({ parts, tokens, change, reused, added, removed, log }) {
  const cached = reused !== undefined;
  const sources = {
    _load_workspace_memory: log.match(/^Loaded (\w+\.md)/m)?.[1],
    ...words.sources,
  };
  $("prompt").replaceChildren(...parts.map((part) => showPart(part, sources)));
  $("prompt").className = cached ? "cached" : "";
  $("total").textContent = cached
    ? say("reused", { reused, tokens })
    : say("total", { tokens }) + (change ? say("change", { change: signed(change) }) : "");
  $("added").textContent = added ?? "";
  $("removed").textContent = removed ?? "";
  $("log").textContent = log;
  // Scroll the prompt, and not the page, to where the edit starts or the reusable text ends.
  const mark = [...$("prompt").querySelectorAll("mark")].at(cached ? -1 : 0);
  if (!mark) return;
  const place = mark.offsetTop + (cached ? mark.offsetHeight : 0);
  $("prompt").scrollTop = place - $("prompt").clientHeight / 2;
}

const hasTheFilesOf = (other) => PANELS.files.every((name) => same(state[name], other[name]));

// Dim the prompt if the last run failed, or if it was not built from what the controls now hold.
function showStale() {
  const fresh = hasTheFilesOf(shown.state) && state.draft === shown.state.code;
  const failed = $("error").textContent !== "";
  $("result").classList.toggle("stale", failed || !fresh || view() !== shown.view);
  $("not-run").hidden = state.draft === state.code;
}

function withLastGoodClass() {
  const good = { ...state, code: shown.state.code };
  return { state: good, before: good, view: view(), isFallback: true };
}

function showResult(request, result) {
  if (!result.error && !result.stopped) {
    // After a fallback, the failed class's error and output stay.
    if (!request.isFallback) $("error").textContent = "";
    const log = request.isFallback ? $("log").textContent : result.log;
    shown = request;
    showPrompt(result);
    $("log").textContent = log;
  } else if (!request.isFallback && request.state.code === state.code) {
    showError(result);
    if (!hasTheFilesOf(shown.state)) {
      // The prompt holds text that the visitor has replaced, so build it again.
      $("prompt").replaceChildren();
      waiting ??= withLastGoodClass();
    }
  }
  showStale();
}

function showError({ error, line, stopped, log }) {
  const code = state.code.split("\n")[line - 1]?.trim() ?? "";
  const message = stopped ? say("stopped", { seconds: MAX_SECONDS }) : error;
  failedCode = state.code;
  loopedCode = stopped && state.code !== shown.state.code ? state.code : null;
  $("error").textContent = (line ? say("line", { line, code }) : "") + message;
  $("log").textContent = log ?? "";
  $("added").textContent = $("removed").textContent = $("total").textContent = "";
  if (line && lastEdit.field === "run" && state.draft === state.code) selectLine(line);
  // If a saved class fails as the page loads, show it, so that the Reset in sight is its own.
  if (!lastEdit.time && state.code !== ORIGINAL.code && !$("files").matches(":focus-within")) openTab($("class-tab"));
}

// Select a line of the class, and scroll both the editor and the page to it.
function selectLine(number) {
  const editor = $("draft");
  const lines = editor.value.split("\n").slice(0, number);
  const end = lines.join("\n").length;
  editor.focus({ preventScroll: true });
  editor.setSelectionRange(end - lines.at(-1).length, end);
  const depth = number * parseFloat(getComputedStyle(editor).lineHeight);
  editor.scrollTo(0, depth - editor.clientHeight / 2);
  scrollBy(0, editor.getBoundingClientRect().top + depth - editor.scrollTop - innerHeight / 2);
}

function showStatus(key) {
  $("status").textContent = words[key];
  $("progress").hidden = key !== "loading";
  $("retry").hidden = true;
  if (key === "loading") expectProgress();
  else clearTimeout(stallTimer);
}

// Python gets one request at a time. Of those that wait, only the last runs.
let worker, idle, waiting, running, ticker;

function startPython() {
  worker?.terminate();
  idle = false;
  showStatus("loading");
  worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
  worker.onerror = () => (running ? stop() : giveUp("worker.js"));
  worker.onmessage = ({ data }) => {
    if (data.failed) return giveUp(data.failed);
    if (data.loaded) {
      $("progress").value = data.loaded / bytes;
      // Once every byte is here, a long silence only means a busy machine.
      return showStatus(data.loaded < bytes ? "loading" : "starting");
    }
    if (data.ready) showStatus("ready");
    else finish(data.result);
    idle = true;
    sendNext();
  };
}

function giveUp(cause) {
  worker.terminate();
  clearTimeout(stallTimer);
  showFailure(cause);
}

function sendNext() {
  if (!idle || !waiting) return;
  [idle, running, waiting] = [false, waiting, null];
  worker.postMessage(running);
  // Count only the seconds in view. A browser may pause a hidden tab, and that is no endless loop.
  let seconds = 0;
  ticker = setInterval(() => !document.hidden && ++seconds >= MAX_SECONDS && stop(), 1000);
}

function finish(result) {
  clearInterval(ticker);
  showResult(running, result);
  running = null;
}

function stop() {
  finish({ stopped: true });
  startPython();
}

function refresh() {
  if (state.code !== failedCode) $("error").textContent = "";
  showStale();
  if (state.code !== loopedCode) loopedCode = null;
  waiting = loopedCode ? withLastGoodClass() : { state, before: before ?? state, view: view() };
  sendNext();
}

function edit(changes, field) {
  const continued = TEXTS.includes(field) && field === lastEdit.field && Date.now() - lastEdit.time < PAUSE_MS;
  if (!continued) before = { ...state, code: shown.state.code };
  lastEdit = { field, time: Date.now() };
  save(changes);
  refresh();
}

const fieldsOf = (panel, from) => Object.fromEntries(PANELS[panel].map((key) => [key, from[key]]));

// List the panel's fields as one entry for Undo, or as none if the visitor has not changed them.
function editsIn(panel) {
  const fields = fieldsOf(panel, state);
  return same(fields, fieldsOf(panel, ORIGINAL)) ? [] : [fields];
}

function reset(panel) {
  const edits = editsIn(panel);
  edit({ ...fieldsOf(panel, ORIGINAL), [panel]: [...edits, ...state[panel]] });
  lastEdit.reset = edits.length && panel;
  showFields();
}

// What was typed since the Reset joins the end of the list, so a further Undo brings it back.
function undo(panel) {
  const [last, ...earlier] = state[panel];
  edit({ ...last, [panel]: [...earlier, ...editsIn(panel)] });
  showFields();
  $(`reset-${panel}`).focus(); // The Undo button may be gone.
}

function openTab(chosen) {
  for (const tab of tabs) {
    tab.ariaSelected = tab === chosen;
    tab.tabIndex = tab === chosen ? 0 : -1;
    $(tab.getAttribute("aria-controls")).hidden = tab !== chosen;
  }
}

$("fields").oninput = ({ target }) => {
  lastEdit.reset = null;
  if (target.id === "draft") save({ draft: target.value });
  else if (TEXTS.includes(target.id)) edit({ [target.id]: target.value }, target.id);
  else edit({ tools: ticks.filter((tick) => tick.checked).map((tick) => tick.value) });
};
$("view").onchange = () => {
  $("result").scrollIntoView({ block: "nearest" });
  refresh();
};
onkeydown = (event) => {
  const { key, target } = event;
  const command = event.ctrlKey || event.metaKey;
  const canUndo = lastEdit.reset && state[lastEdit.reset].length && !$(lastEdit.reset).hidden;
  if (command && key === "z" && canUndo) undo(lastEdit.reset);
  else if (target.id !== "draft" || key !== "Enter" || event.isComposing) return;
  else if (command) $("run").click();
  else {
    const line = target.value.slice(0, target.selectionStart).split("\n").at(-1);
    document.execCommand("insertText", false, `\n${line.match(/^ */)}`); // The one way that keeps Undo.
  }
  event.preventDefault();
};
// The theme turns the page on these keys, and a visitor who has just pressed a button may type one.
addEventListener("keydown", (event) => /^[np.,]$/.test(event.key) && event.stopImmediatePropagation(), true);
$("retry").onclick = startPython; // A reload would lose edits that the browser would not store.
$("run").onclick = () => {
  loopedCode = null;
  edit({ code: state.draft }, "run");
};
for (const panel in PANELS) {
  $(`reset-${panel}`).onclick = () => reset(panel);
  $(`undo-${panel}`).onclick = () => undo(panel);
}
for (const [index, tab] of tabs.entries()) {
  tab.onclick = () => openTab(tab);
  tab.onkeydown = ({ key }) => {
    if (key !== "ArrowLeft" && key !== "ArrowRight") return;
    openTab(tabs[1 - index]);
    tabs[1 - index].focus();
  };
}

// Follow what another browser tab saves. A page that Back returns to has missed those events.
onstorage = onpageshow = () => {
  [state, before] = [latest(), null];
  showFields();
  refresh();
};

showFields();
$("fields").disabled = false;
if (hasTheFilesOf(ORIGINAL)) showPrompt(preview);
startPython();
refresh();
