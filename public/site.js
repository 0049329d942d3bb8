// The theme leaves its search open when a result is on the current page, so press its Close button.
function closeSearch(event) {
  const result = event.composedPath().find((node) => node.matches?.("[role=listbox] a"));
  if (result?.pathname === location.pathname) result.getRootNode().querySelector("button").click();
}

// The theme's Copy button drops a file's last newline, so copy a source page's file again, whole.
function copyFile({ target }) {
  const code = target.closest(".source button")?.closest("pre").querySelector("code");
  if (code) navigator.clipboard?.writeText(code.textContent);
}

addEventListener("click", closeSearch, { capture: true });
addEventListener("click", copyFile);
