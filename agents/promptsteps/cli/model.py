"""`promptsteps model`: the local model's state, memory and files."""

from promptsteps import local
from promptsteps.errors import InputError, require
from promptsteps.model.settings import load_settings
from promptsteps.terminal.output import escape, say


def start_model() -> None:
    require("local", *local.MODULES)
    from promptsteps.local import background

    load_settings()
    if not (minutes := local.keep_alive()):
        raise InputError("LOCAL_KEEP_ALIVE is 0, so no server stays running. Give it some minutes.")
    url, key = background.ensure(minutes)
    say("Put these lines in the .env of any program that uses the SDK:")
    print(f"ANTHROPIC_BASE_URL={url}\nANTHROPIC_API_KEY={key}", flush=True)
    print(escape(f"ANTHROPIC_MODEL={local.model_name()}"), flush=True)
    say(f"They last until the model has been idle for {minutes:g} minutes. Then run this again.")


def stop_model() -> None:
    require("local", "filelock", "platformdirs")
    from promptsteps.local import background

    print("Stopped the local model." if background.stop() else "The local model is not running.")


def show_model() -> None:
    require("local", "filelock", "platformdirs", "psutil")
    import psutil
    from platformdirs import user_cache_path

    from promptsteps.local import background

    if not (state := background.state()):
        lines = ["The local model is not running. The next script that needs it starts it."]
    elif "url" not in state or "model" not in state:
        lines = ["The local model is starting or stopping."]
    else:
        lines = [
            f"{state['model']['name']} is running at {state['url']} (pid {state['pid']}).",
            f"Memory: {psutil.Process(state['pid']).memory_info().rss / 1e9:.1f} GB",
            f"It exits after {state['minutes']:g} idle minutes, or on `promptsteps model stop`.",
            f"Its key is in {background.folder() / 'order.json'}",
        ]
    cache = user_cache_path("promptsteps")
    files = [f"  {f.stat().st_size / 1e9:.1f} GB  {f.name}" for f in sorted(cache.glob("*.gguf"))]
    print(escape("\n".join([*lines, f"Files in {cache}:", *(files or ["  none"])])))
