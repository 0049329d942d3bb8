"""See what a real agent sends: point it at this server, which saves its first real request.

python record_request.py [FILE] [PORT]

Nothing is forwarded, and no header is kept. The agent gets an error, and this program ends.
"""

import json
import sys
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import TCPServer
from typing import Any

found: list[Any] = []


class Recorder(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        # Agents make small requests too, such as for a title. The real one offers tools.
        if body.startswith(b"{") and tools_of(request := json.loads(body)):
            found.append(request)
        self.send_response(400)
        self.end_headers()
        self.wfile.write(b'{"error": {"message": "This request was only recorded."}}')

    def log_message(self, *_: Any) -> None:
        pass  # A URL can hold a key.


def tools_of(holder: dict[str, Any]) -> list[Any]:
    """List the tools. Gemini CLI sends them in a group, and Codex in groups inside its input."""
    inner = holder.get("tools") or holder.get("functionDeclarations") or holder.get("input")
    if not isinstance(inner, list):
        return [holder] if "name" in holder else []
    return [tool for each in inner for tool in tools_of(each)]


def parts(request: dict[str, Any]) -> list[tuple[str, Any]]:
    """Name each part. The APIs of Anthropic, Google and OpenAI have their own keys for them."""
    keys = "system", "systemInstruction", "instructions"
    rows = [("system prompt", request[key]) for key in keys if key in request]
    rows += [(f"tool {tool['name']!r}", tool) for tool in tools_of(request)]
    messages = request.get("messages") or request.get("contents") or request.get("input", [])
    return rows + [(f"message from {m.get('role')!r}", m) for m in messages if "tools" not in m]


def main(file: str = "request.json", port: str = "8321") -> None:
    if Path(file).exists():
        sys.exit(f"{file} exists. Delete it, or name another file.")
    TCPServer.allow_reuse_address = sys.platform != "win32"  # So that it can run again at once.
    with TCPServer(("127.0.0.1", int(port)), Recorder) as server:
        print(f"Point your agent at http://127.0.0.1:{server.server_address[1]}", flush=True)
        while not found:
            server.handle_request()
    Path(file).write_text(json.dumps(found[0], indent=2, ensure_ascii=False), "utf-8")
    for name, part in parts(found[0]):
        print(f"{len(json.dumps(part, ensure_ascii=False)):>8,}  {name}")
    print(f"Sizes are characters of JSON. The whole request is in {file}")


if __name__ == "__main__":
    main(*sys.argv[1:])
