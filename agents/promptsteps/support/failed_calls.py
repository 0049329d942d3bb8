"""What the model is told after a failed question. cog pastes this code into public/agent.py."""

import re
from typing import Any

# The note stays in the conversation for good, so it must fit even a small context window.
NOTE_BYTES = 1200


def note_of_calls(blocks: list[Any]) -> str:
    """List the calls among a failed question's blocks that may have changed something."""
    results = {b["tool_use_id"]: b for b in blocks if b["type"] == "tool_result"}
    calls = []
    for call in (block for block in blocks if block["type"] == "tool_use"):
        result = results.get(call["id"], {"content": "unknown, so check before you repeat it"})
        text = str(result.get("content", ""))
        was_denied = result.get("is_error") and re.match(r"(\w+Error: )?Denied: ", text)
        if not (was_denied or call["name"] in ("read_file", "load_skill")):
            # Short arguments go first, so that a cut takes a file's content and not its path.
            arguments = dict(sorted(call["input"].items(), key=lambda each: len(str(each[1]))))
            calls.append((f"{call['name']} {arguments}", text))
    if not calls:
        return ""
    lines = ["The last question failed, but it had made these calls. Don't repeat what they did."]
    room = min(NOTE_BYTES // len(calls), 300)
    for call, text in calls:
        lines.append(f"- {_cut(call, max(room * 3 // 4, 40))}")
        lines += [f"  Result: {_cut(text, room // 4)}"] if room >= 60 else []
    return '<note name="calls">\n' + "\n".join(lines) + "\n</note>\n"


def _cut(text: str, size: int) -> str:
    # Count bytes, because a Chinese character costs more tokens than a Latin one.
    data = " ".join(text.split()).encode(errors="replace")
    return data[:size].decode(errors="ignore") + "..." * (len(data) > size)
