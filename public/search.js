// The search box. It loads ranking.js and the index when it is first opened.
const words = JSON.parse(document.getElementById("search-script").dataset.words);
const root = new URL("..", import.meta.url);

function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const input = element("input", {
  role: "combobox",
  placeholder: words.hint,
  "aria-label": words.label,
  "aria-controls": "results",
  autocapitalize: "off",
});
const close = element("button", { type: "button" }, words.close);
const form = element("form", {}, input, close);
const status = element("p", { role: "status" });
const list = element("div", { id: "results", role: "listbox", "aria-label": words.label });
const dialog = element("dialog", { id: "search", "aria-label": words.label }, form, status, list);
const button = element("button", { id: "search-button" }, words.label);
document.querySelector(".md-header__inner").append(button);
document.body.append(dialog);

let loading;
let selected = 0;

async function load() {
  const [{ makeSearch }, index] = await Promise.all([
    import("./ranking.js"),
    fetch(new URL("search/index.json", root)).then((response) => response.json()),
  ]);
  return makeSearch(index, document.documentElement.lang);
}

async function show() {
  status.textContent = words.loading;
  const search = await (loading ??= load().catch(() => null));
  const found = search?.(input.value) ?? [];
  status.textContent = search ? (input.value.trim() && !found.length ? words.nothing : "") : words.failed;
  list.replaceChildren(
    ...found.map(({ page, anchor, title, heading, excerpt }, number) =>
      element(
        "a",
        { id: `result-${number}`, role: "option", href: new URL(page + anchor, root) },
        element("b", {}, anchor ? `${title} › ${heading}` : title),
        element("small", {}, excerpt),
      ),
    ),
  );
  select(0);
}

function select(number) {
  const links = [...list.children];
  selected = (number + links.length) % links.length;
  for (const link of links) link.ariaSelected = link === links[selected];
  input.ariaExpanded = links.length > 0;
  input.setAttribute("aria-activedescendant", links[selected]?.id ?? "");
  links[selected]?.scrollIntoView({ block: "nearest" });
}

function open() {
  dialog.showModal();
  input.select();
  show();
}

button.onclick = open;
input.oninput = show;
input.onkeydown = (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step || event.isComposing) return;
  event.preventDefault();
  select(selected + step);
};
form.onsubmit = async (event) => {
  event.preventDefault();
  await loading; // Enter may come before the index does.
  list.children[selected]?.click();
};
// A result on this very page loads no new page, so close the box. A click outside it does too.
dialog.onclick = ({ target }) => {
  if (target === dialog || target === close || target.closest("a")) dialog.close();
};
dialog.onkeydown = (event) => event.stopPropagation(); // Keep typing from the theme's shortcuts.
addEventListener("keydown", (event) => {
  const shortcut = event.key === "k" && (event.ctrlKey || event.metaKey);
  if (!shortcut && (event.key !== "/" || event.target.matches("input, textarea"))) return;
  event.preventDefault();
  open();
});
