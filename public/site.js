// The theme's Copy button drops a file's last newline, so copy a source page's file again, whole.
function copyFile({ target }) {
  const code = target.closest(".source button")?.closest("pre").querySelector("code");
  if (code) navigator.clipboard?.writeText(code.textContent);
}

addEventListener("click", copyFile);
