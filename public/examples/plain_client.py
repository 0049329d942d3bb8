"""What `kit.connect()` stands for when you have a key."""

import os

from anthropic import Anthropic
from dotenv import load_dotenv


def connect() -> tuple[Anthropic, str]:
    load_dotenv(".env")  # The client finds ANTHROPIC_API_KEY in the environment.
    return Anthropic(), os.getenv("ANTHROPIC_MODEL", "claude-sonnet-5-6")


if __name__ == "__main__":
    client, model = connect()
    response = client.messages.create(
        model=model, max_tokens=4000, messages=[{"role": "user", "content": "Say hello."}]
    )
    print("".join(block.text for block in response.content if block.type == "text"))
