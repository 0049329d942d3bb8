// The playground's controls. All that they show comes from runner.py, and goes in as text.
import { MAX_SECONDS, startPython } from "./python.js";

const $ = (id) => document.getElementById(id);
const { defaults, preview, bytes, words } = JSON.parse($("playground-data").textContent);
const say = (key, values) => words[key].replace(/{(\w+)}/g, (_, name) => values[name]);
const signed = (number) => (number > 0 ? `+${number}` : `−${-number}`);
const ticks = [...document.querySelectorAll("[name=tool]")];
const tabs = [...document.querySelectorAll("#play [role=tab]")];
const TEXTS = ["agents", "claude", "identity", "draft"];
const ORIGINAL = { ...defaults, draft: defaults.code }; // The draft becomes the code on Run.
const STORAGE_KEY = new URL(".", import.meta.url).pathname; // One for both languages.
const PAUSE_MS = 1500; // Keystrokes in one field with less than this between them are one edit.

let state = { ...ORIGINAL, ...saved() };
let working = defaults; // The last state that gave a prompt.
let before = state; // The same, as it was when the last edit began.
let lastEdit = {};

function saved() {
  try {
    return JSON.parse(localStorage.getItem(STORAGE_KEY));
  } catch {
    return {}; // Storage is turned off.
  }
}

function save() {
  // Only what differs, so that a new version of the course reaches the other fields.
  const edited = Object.entries(state).filter(
    ([name, value]) => `${value}` !== `${ORIGINAL[name]}`,
  );
  try {
    localStorage.setItem(STORAGE_KEY, JSON.stringify(Object.fromEntries(edited)));
    $("unsaved").hidden = true;
  } catch {
    $("unsaved").hidden = false;
  }
}

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function showFields() {
  for (const name of TEXTS) $(name).value = state[name];
  for (const tick of ticks) tick.checked = state.tools.includes(tick.value);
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
  const name = sources[source] ?? source;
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
  // Scroll a long prompt to the edit, and leave the page where it is.
  const mark = !cached && $("prompt").querySelector("mark");
  if (mark) $("prompt").scrollTop = mark.offsetTop - $("prompt").clientHeight / 2;
}

function showResult(request, result) {
  const { error, line, stopped } = result;
  const code = request.state.code.split("\n")[line - 1]?.trim() ?? "";
  const message = stopped ? say("stopped", { seconds: MAX_SECONDS }) : (error ?? "");
  $("error").textContent = (line ? say("line", { line, code }) : "") + message;
  $("result").classList.toggle("stale", message !== "");
  numberLines(request.state.code === state.draft && line);
  if (message) {
    $("log").textContent = result.log ?? "";
  } else {
    working = request.state;
    showPrompt(result);
  }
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
const refresh = () =>
  ask({ state, before, view: document.querySelector("[name=view]:checked").value });

function edit(changes, field) {
  if (!field || field !== lastEdit.field || Date.now() - lastEdit.time > PAUSE_MS) before = working;
  lastEdit = { field, time: Date.now() };
  state = { ...state, ...changes };
  save();
  refresh();
}

function reset(...fields) {
  edit(Object.fromEntries(fields.map((name) => [name, ORIGINAL[name]])));
  showFields();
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
$("view").onchange = refresh;
$("draft").oninput = () => {
  state = { ...state, draft: $("draft").value };
  save();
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
$("reset-class").onclick = () => reset("code", "draft");
$("reset-files").onclick = () => reset("agents", "claude", "identity", "tools");
for (const [index, tab] of tabs.entries()) {
  tab.onclick = () => openTab(tab);
  tab.onkeydown = ({ key }) => {
    if (key === "ArrowLeft" || key === "ArrowRight") openTab(tabs[1 - index]);
  };
}

showFields();
showPrompt(preview);
refresh();
