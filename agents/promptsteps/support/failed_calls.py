"""What the model is told after a failed question. cog pastes this code into public/agent.py."""

from typing import Any

# The note stays in the conversation for good, so it must fit even a small context window.
NOTE_BYTES = 1200
NOTE_CALLS = 20


def note_of_calls(blocks: list[Any]) -> str:
    """List the calls among a failed question's blocks. Denied calls never ran, and are left out."""
    results = {b["tool_use_id"]: b for b in blocks if b["type"] == "tool_result"}
    calls = []
    for call in (block for block in blocks if block["type"] == "tool_use"):
        result = results.get(call["id"], {"content": "unknown, so check before you repeat it"})
        text = str(result.get("content", ""))
        if not (result.get("is_error") and "Denied: " in text[:30]):
            # Short arguments go first, so that a cut takes a file's content and not its path.
            arguments = dict(sorted(call["input"].items(), key=lambda each: len(str(each[1]))))
            calls.append((f"{call['name']} {arguments}", text))
    if not calls:
        return ""
    lines = ["The last question failed, but it had made these calls. Don't repeat what they did."]
    if len(calls) > NOTE_CALLS:
        lines.append(f"The first {len(calls) - NOTE_CALLS} are left out.")
    room = min(NOTE_BYTES // len(calls[-NOTE_CALLS:]), 300)
    for call, text in calls[-NOTE_CALLS:]:
        lines.append(f"- {_cut(call, room * 3 // 4)}\n  Result: {_cut(text, room // 4)}")
    return '<note name="calls">\n' + "\n".join(lines) + "\n</note>\n"


def _cut(text: str, size: int) -> str:
    # Count bytes, because a Chinese character costs more tokens than a Latin one.
    data = " ".join(text.split()).encode(errors="replace")
    return data[:size].decode(errors="ignore") + "..." * (len(data) > size)
