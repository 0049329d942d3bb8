"""The model's turn: a line of thought, its step, and then a call's arguments or an answer.

The model drafts the last part after the examples, where it has already read the request. If the
draft takes a word from the examples, it is thrown away and written again without them.
"""

import json
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from os.path import commonprefix
from uuid import uuid4

from promptsteps.local import fence, template
from promptsteps.local.template import ANSWER, CALL, Json

REPLY_TOKENS = 512  # A small model can ramble for minutes.
LINE_TOKENS = 32
STOP_REASONS = {"eos": "end_turn", "limit": "max_tokens", "word": "stop_sequence"}

# The thought after a question, as a grammar of llama.cpp. It restates the request, and may lead to
# a rule. It can't for "how to" or "asks for", since the model tends to act on a rule that it has
# just quoted.
_THOUGHT = r"""
root ::= " " (how | wish | order | other)
how ::= "asks how to " words ". No tool.\n"
wish ::= "asks for " words ". File: " file
order ::= ("says" | "asks") " to " words "." ("\n" | " Rule:")
other ::= ([^a] | "a" [^s] | "asks " ([^fh] | "how " [^t])) words ". " ("Rule:" | "File: " file)
file ::= "none." " No tool."? "\n" | words "." ("\n" | " Rule:")
words ::= ([^.\n] | "." [^ \n])+
"""


class Turn:
    """One reply to a request. `complete` yields llama.cpp's events for one completion."""

    def __init__(self, request: Json, complete: Callable[[Json], Generator[Json, None, None]]):
        self.request, self._complete = request, complete
        self.texts: list[Json] = []  # Each text that the model read, with what it wrote there.
        self.changes: list[str] = []  # What the server changed. --verbose prints both lists.
        self.usage = {"input_tokens": 0, "output_tokens": 0}
        self.thinking: list[Json] = []
        self.stop_reason = ""
        if (asked := request["max_tokens"]) > REPLY_TOKENS:
            self.changes.append(f"capped max_tokens from {asked} to {REPLY_TOKENS}")
            request["max_tokens"] = REPLY_TOKENS

    def take(self, schema: Json | None) -> Json | Iterator[str]:
        """Return a tool call, or else the pieces of an answer."""
        as_answer = {"stop": self.request.get("stop_sequences", [])} | held_to(schema)
        tools = {tool["name"]: tool["input_schema"] for tool in self.request.get("tools", [])}
        if not tools:  # There is no step to choose, so the examples are not needed.
            return self._without_examples("", as_answer)
        self.start(template.write_text(self.request, examples=True), slot=0)
        quotes = template.quotable_lines(self.request)
        self._think(quotes)
        if template.has_repeated_a_call(self.request):
            self.changes.append("allowed only an answer, since a call was repeated")
            tools = {}
        calls = {f"{CALL}{name}\n": name for name in tools}
        answers = [f'{ANSWER} My rule for answers: "{quote}" In' for quote in quotes]
        if not (name := calls.get(self._choose([*calls, *answers]))):
            # A rule may name a language. Otherwise the model answers in the user's own.
            language = self._add(
                {"grammar": 'root ::= " their" | " " [A-Z] [a-z]+', "n_predict": 1}
            )
            self.texts[-1]["wrote"] += " language.\n" if language == " their" else ".\n"
            # The fence compares words, so it would miss an example that a rule had translated.
            return self._fenced(as_answer, may_draft=language == " their")
        arguments = "".join(self._fenced(held_to({"type": "object", **tools[name]})))
        call = {"type": "tool_use", "id": f"toolu_{uuid4().hex[:12]}", "name": name, "input": {}}
        if self.stop_reason == "end_turn":  # Arguments that were cut off are not valid JSON.
            call["input"], self.stop_reason = json.loads(arguments), "tool_use"
        return call

    def start(self, text: str, slot: int) -> None:
        """Begin a text. llama.cpp keeps its reading of the latest text in each slot."""
        self.texts.append({"read": text, "wrote": ""})
        self._slot = slot

    def write(self, options: Json) -> Generator[str, None, None]:
        """Yield each piece that the model adds to the text, held to llama.cpp's `options`."""
        text = self.texts[-1]
        body = {"prompt": text["read"] + text["wrote"], "id_slot": self._slot}
        body["n_predict"] = self.request["max_tokens"]
        with closing(self._complete(body | options)) as events:
            for event in events:
                text["wrote"] += event["content"]
                yield event["content"]
        counts, self.stop_reason = event["timings"], STOP_REASONS[event["stop_type"]]
        if event.get("truncated"):
            self.stop_reason = "model_context_window_exceeded"
        self.usage["output_tokens"] += counts["predicted_n"]
        if not self.usage["input_tokens"]:  # The usage counts the request once, at its first read.
            self.usage["input_tokens"] = counts["prompt_n"]
            self.usage["cache_read_input_tokens"] = counts["cache_n"]

    def _add(self, options: Json) -> str:
        return "".join(self.write(options))

    def _think(self, quotes: list[str]) -> None:
        text, limits = self.texts[-1], {"n_predict": LINE_TOKENS, "stop": ["\n"]}
        after_a_result = template.follows_a_result(self.request)
        text["wrote"] += "Still to do:" if after_a_result else "The user"
        grammar = r'root ::= " " [^\n]+ "\n"' if after_a_result else _THOUGHT
        thought = self._add(limits | {"grammar": grammar})
        if thought.endswith(" Rule:"):
            # After a question, the model may add that the quoted line is all that it needs.
            ends = [""] if re.match(r" (says|asks) to ", thought) else ["", " No tool."]
            self._choose([f" {quote}{end}\n" for quote in quotes for end in ends])
        else:
            text["wrote"] += "\n"

    def _choose(self, options: list[str]) -> str:
        """Have the model write one of `options`. It writes a token only where they part ways.

        The server adds the words that all remaining options share. The model then reads them in one
        batch, which is three times as fast as writing them.
        """
        text, done = self.texts[-1], ""
        before = text["wrote"]
        while len(options := [each for each in options if each.startswith(done)]) > 1:
            if done in options:
                options = [done]
                break
            # Stop before a word that the options finish differently, so as to split no token.
            done = max(done, re.sub(r" ?\w*\Z", "", commonprefix(options)), key=len)  # noqa: RUF071
            rests = (json.dumps(each.removeprefix(done), ensure_ascii=False) for each in options)
            text["wrote"], grammar = before + done, f"root ::= {' | '.join(rests)}"
            # One token may be only a part of a character, and then it gives no text.
            tries = (self._add({"grammar": grammar, "n_predict": n}) for n in (1, 4))
            done += next(filter(None, tries), options[0].removeprefix(done))
        text["wrote"] = before + options[0]
        return options[0]

    def _fenced(self, options: Json, may_draft: bool = True) -> Iterator[str]:
        """Write an answer or a call's arguments, with no word that only the examples hold."""
        opening = self.texts[-1]["wrote"].rstrip()
        self.thinking = [{"type": "thinking", "thinking": opening, "signature": template.SIGNATURE}]
        request_text = template.write_text(self.request, examples=False)
        theirs = fence.borrowable(request_text, template.follows_a_result(self.request))
        if may_draft:
            draft = ""
            with closing(self.write(options)) as pieces:
                for piece in pieces:
                    draft += piece
                    # Give up early, but not on the last word, which may be unfinished.
                    if fence.stems(re.sub(r"\w+\Z", "", draft)) & theirs:
                        break
            if not (found := fence.stems(draft) & theirs):
                return iter([draft])
            self.changes.append(f"dropped a draft for a word of the examples: {min(found)}")
        thought, _, step = opening.rpartition("\n")
        if fence.stems(thought) & theirs:  # Keep only its rule, which is a line of the request.
            thought = "".join(thought.partition("Rule: ")[1:])
        return self._without_examples(f"{thought}\n{step}".strip(), options)

    def _without_examples(self, opening: str, options: Json) -> Iterator[str]:
        text = template.write_text(self.request, examples=False)
        self.start(f"{text}<think>\n{opening}\n</think>\n", slot=1)
        return self.write(options)


def held_to(schema: Json | None) -> Json:
    """Return llama.cpp's options for output that follows a JSON schema."""
    # Unless it is lenient, llama.cpp ignores a whole schema for one keyword such as `uniqueItems`.
    return {"json_schema": schema | {"x-guidance": {"lenient": True}}} if schema else {}
