// The theme's Copy button drops a file's last newline, so copy a source page's file again, whole.
function copyFile({ target }) {
  const code = target.closest(".source button")?.closest("pre").querySelector("code");
  if (code) navigator.clipboard?.writeText(code.textContent);
}

addEventListener("click", copyFile);

// A link may lead to a fold, which a browser leaves closed.
function openFold() {
  const fold = document.getElementById(decodeURIComponent(location.hash.slice(1)))?.closest("details");
  if (!fold) return;
  fold.open = true;
  fold.scrollIntoView();
}

addEventListener("hashchange", openFold);
openFold();
