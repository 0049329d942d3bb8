// Python runs here, off the page's thread, so that the page can end a class that never returns.
// Pyodide reports neither its progress nor a failed download, so do its fetching for it.
const plainFetch = fetch;
let loaded = 0;
self.fetch = async (url, options) => {
  try {
    const response = await plainFetch(url, options);
    if (!response.ok) throw `HTTP ${response.status}`;
    const write = (chunk) => postMessage({ loaded: (loaded += chunk.length) });
    await response.clone().body.pipeTo(new WritableStream({ write }));
    const body = await response.blob();
    if (/^\s*</.test(await body.slice(0, 99).text())) throw "HTML";
    // Some hosts send .wasm under a type that browsers refuse to run. No other file's type matters.
    return new Response(body, { headers: { "Content-Type": "application/wasm" } });
  } catch (cause) {
    postMessage({ failed: `${String(url).split("/").at(-1)} (${cause})` });
    return new Promise(() => {}); // Never settled, so Pyodide goes no further.
  }
};

const fail = (error) => postMessage({ failed: String(error.message ?? error).trim().split("\n").at(-1) });

try {
  // If WebAssembly can't start, Pyodide only logs that, and its promise never settles.
  const instantiate = WebAssembly.instantiateStreaming;
  WebAssembly.instantiateStreaming = (...values) => instantiate(...values).catch(fail);
  const archive = await (await fetch("runner.zip")).arrayBuffer();
  await import("./pyodide.asm.mjs"); // Load it now, so that no download comes after the counted ones.
  const python = await (await import("./pyodide.mjs")).loadPyodide();
  python.unpackArchive(archive, "zip");
  const runner = python.pyimport("playground.runner");
  self.fetch = plainFetch;
  onmessage = ({ data }) => {
    const result = runner.answer(JSON.stringify(data), "/home/you/tea-shop"); // A folder in memory.
    postMessage({ result: JSON.parse(result) });
  };
  postMessage({ ready: true });
} catch (error) {
  fail(error);
}
