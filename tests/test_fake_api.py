"""The other tests lean on this server's strictness, so it is tested too."""

import pytest

from fake_api import problems, signature, use

QUESTION = {"role": "user", "content": "q"}
CALL = use("read_file", path="a")
RESULT = {"type": "tool_result", "tool_use_id": CALL["id"], "content": "x"}
TEXT = {"type": "text", "text": "note"}
MARK = {"cache_control": {"type": "ephemeral"}}


def request(last=(RESULT,), **changes):
    first = {"system": "s", "tools": [{"name": "read_file"}], "messages": [QUESTION]}
    thinking = {"type": "thinking", "thinking": "", "signature": signature(first, None)}
    reply = {"role": "assistant", "content": [thinking, CALL]}
    messages = [changes.pop("question", QUESTION), reply, {"role": "user", "content": list(last)}]
    return first | {"messages": messages} | changes


def test_a_valid_request_passes_wherever_its_cache_marks_move():
    assert not list(problems(request([RESULT, TEXT])))
    assert not list(problems(request(system=[{"type": "text", "text": "s"} | MARK])))


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (request(system="changed"), "different conversation"),
        (request(tools=[]), "different conversation"),
        (request(question={"role": "user", "content": "other"}), "different conversation"),
        (request([TEXT]), "needs one tool_result"),
        (request([TEXT, RESULT]), "come first"),
        (request([RESULT, TEXT | {"text": ""}]), "must not be empty"),
        (request([RESULT | {"is_error": True, "content": ""}]), "needs content"),
        (request([RESULT, *[TEXT | MARK] * 5]), "at most four"),
        (request(tool_choice={"type": "any"}), "forced"),
        (request(messages=[QUESTION, {"role": "assistant", "content": "a"}]), "end with a user"),
    ],
)
def test_a_bad_request_is_rejected(bad, reason):
    assert reason in " ".join(problems(bad))
