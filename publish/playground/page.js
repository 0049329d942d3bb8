// The playground's controls. All that they show comes from runner.py, and goes in as text.
import { MAX_SECONDS, startPython } from "./python.js";

const $ = (id) => document.getElementById(id);
const { defaults, preview, bytes, words } = JSON.parse($("playground-data").textContent);
const say = (key, values) => words[key].replace(/{(\w+)}/g, (_, name) => values[name]);
const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);
const signed = (number) => (number > 0 ? `+${number}` : `−${-number}`);
const view = () => document.querySelector("[name=view]:checked").value;
const ticks = [...document.querySelectorAll("[name=tool]")];
const tabs = [...document.querySelectorAll("#play [role=tab]")];
const TEXTS = ["agents", "claude", "identity", "draft"];
// The draft becomes the code on Run. `files` and `class` list what each tab's Reset has replaced.
const ORIGINAL = { ...defaults, draft: defaults.code, files: [], class: [] };
const PANELS = { files: ["agents", "claude", "identity", "tools"], class: ["code", "draft"] };
const STORAGE_KEY = new URL(".", import.meta.url).pathname; // One for both languages.
const PAUSE_MS = 1500; // Keystrokes in one field with less than this between them are one edit.

let unsaved = {}; // Edits that the browser would not store.
let state = latest();
let shown = { state: ORIGINAL, view: "now" }; // The last request that gave a prompt.
let before = state; // The state that was shown when the last edit began.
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
  for (const name of TEXTS) $(name).value = state[name];
  for (const tick of ticks) tick.checked = state.tools.includes(tick.value);
  for (const panel in PANELS) $(`undo-${panel}`).hidden = !state[panel].length;
  numberLines();
}

function numberLines(faulty) {
  const lines = $("draft").value.split("\n");
  $("draft").rows = lines.length;
  $("numbers").replaceChildren(
    ...lines.map((_, n) => element("span", n + 1 === faulty ? "faulty" : "", n + 1)),
  );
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

// Dim the prompt if the last run failed, or if it was not built from what the controls now hold.
function showStale() {
  const wanted = { ...state, code: state.draft };
  const fresh = Object.keys(defaults).every((name) => same(wanted[name], shown.state[name]));
  const failed = $("error").textContent !== "";
  $("result").classList.toggle("stale", failed || !fresh || view() !== shown.view);
}

function showResult(request, result) {
  const { error, line, stopped } = result;
  const code = request.state.code.split("\n")[line - 1]?.trim() ?? "";
  const message = stopped ? say("stopped", { seconds: MAX_SECONDS }) : (error ?? "");
  $("error").textContent = (line ? say("line", { line, code }) : "") + message;
  numberLines(request.state.code === state.draft && line);
  if (message) {
    $("log").textContent = result.log ?? "";
    // If a saved class fails as the page loads, show it, so that the Reset in sight is its own.
    if (!lastEdit.time && state.code !== ORIGINAL.code) openTab($("class-tab"));
  } else {
    shown = request;
    showPrompt(result);
  }
  showStale();
}

function showStatus(key) {
  $("status").textContent = words[key];
  $("progress").hidden = key !== "loading";
}

const ask = startPython({
  onLoading: () => showStatus("loading"),
  onProgress: (loaded) => ($("progress").value = loaded / bytes),
  onReady: () => showStatus("ready"),
  onFailed: () => showStatus("failed"),
  onResult: showResult,
});

function refresh() {
  showStale();
  ask({ state, before, view: view() });
}

function edit(changes, field) {
  const continued = field && field === lastEdit.field && Date.now() - lastEdit.time < PAUSE_MS;
  if (!continued) before = shown.state;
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
  edit({ ...fieldsOf(panel, ORIGINAL), [panel]: [...editsIn(panel), ...state[panel]] });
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
  chosen.focus();
}

for (const name of ["agents", "claude", "identity"]) {
  $(name).oninput = () => edit({ [name]: $(name).value }, name);
}
$("tools").onchange = () =>
  edit({ tools: ticks.filter((tick) => tick.checked).map((tick) => tick.value) });
$("view").onchange = () => {
  $("result").scrollIntoView({ block: "nearest" });
  refresh();
};
$("draft").oninput = () => {
  save({ draft: $("draft").value });
  numberLines();
};
$("draft").onkeydown = (event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  event.preventDefault();
  if (event.ctrlKey || event.metaKey) return $("run").click();
  const line = $("draft").value.slice(0, $("draft").selectionStart).split("\n").at(-1);
  document.execCommand("insertText", false, `\n${line.match(/^ */)}`); // The one way that keeps Undo.
};
$("run").onclick = () => edit({ code: state.draft });
for (const panel in PANELS) {
  $(`reset-${panel}`).onclick = () => reset(panel);
  $(`undo-${panel}`).onclick = () => undo(panel);
}
for (const [index, tab] of tabs.entries()) {
  tab.onclick = () => openTab(tab);
  tab.onkeydown = ({ key }) => {
    if (key === "ArrowLeft" || key === "ArrowRight") openTab(tabs[1 - index]);
  };
}

// Follow what another browser tab saves. A page that Back returns to has missed those events.
onstorage = onpageshow = () => {
  state = latest();
  showFields();
  refresh();
};

showFields();
showPrompt(preview);
refresh();
