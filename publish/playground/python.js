// Keeps a worker alive and gives it one request at a time. Of those that wait, only the last runs.
export const MAX_SECONDS = 3;

export function startPython({ onLoading, onProgress, onReady, onFailed, onResult }) {
  let worker, idle, waiting, running, timer;

  function start() {
    idle = false;
    onLoading();
    worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
    worker.onerror = () => (running ? restart() : onFailed());
    worker.onmessage = ({ data }) => {
      if (data.loaded) return onProgress(data.loaded);
      if (data.failed) return onFailed();
      if (data.ready) onReady();
      else finish(data.result);
      idle = true;
      next();
    };
  }

  function next() {
    if (!idle || !waiting) return;
    [idle, running, waiting] = [false, waiting, null];
    worker.postMessage(running);
    timer = setTimeout(restart, MAX_SECONDS * 1000);
  }

  function finish(result) {
    clearTimeout(timer);
    onResult(running, result);
    running = null;
  }

  function restart() {
    worker.terminate();
    finish({ stopped: true });
    start();
  }

  start();
  return (request) => {
    waiting = request;
    next();
  };
}
