// Python runs here, off the page's thread, so that the page can end a class that never returns.
import { loadPyodide } from "./pyodide.mjs";

// Pyodide reports neither its progress nor a failed download, so watch what it fetches.
const plainFetch = fetch;
let loaded = 0;
self.fetch = async (...request) => {
  const response = await plainFetch(...request).catch(fail);
  if (!response.ok) return fail();
  const write = (chunk) => postMessage({ loaded: (loaded += chunk.length) });
  response.clone().body.pipeTo(new WritableStream({ write })).catch(fail);
  return response;
};

function fail() {
  postMessage({ failed: true });
  return new Promise(() => {}); // Never settled, so Pyodide goes no further.
}

try {
  const python = await loadPyodide();
  python.unpackArchive(await (await fetch("runner.zip")).arrayBuffer(), "zip");
  const runner = python.pyimport("playground.runner");
  self.fetch = plainFetch;
  onmessage = ({ data }) => {
    const result = runner.answer(JSON.stringify(data), "/home/you/tea-shop"); // A folder in memory.
    postMessage({ result: JSON.parse(result) });
  };
  postMessage({ ready: true });
} catch {
  fail();
}
