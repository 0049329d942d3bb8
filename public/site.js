// The theme leaves its search open when a result is on the current page, so close it.
addEventListener("click", (event) => {
  const [link] = event.composedPath().filter((node) => node.matches?.("[role=listbox] a"));
  if (link?.pathname !== location.pathname) return;
  const escape = new KeyboardEvent("keydown", { key: "Escape", bubbles: true, composed: true });
  link.getRootNode().querySelector("input").dispatchEvent(escape);
});
