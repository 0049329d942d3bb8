"""Ask from asyncio, without blocking the event loop."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from promptsteps import Agent, ContextBuilder, Conversation, ToolRegistry


class AsyncChat:
    def __init__(self, agent: Agent, user: str) -> None:
        self.agent, self.conversation = agent, Conversation(user)
        # One thread, so questions take turns even when a caller has stopped waiting for one.
        self.thread = ThreadPoolExecutor(max_workers=1)

    async def ask(self, question: str) -> str:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self.thread, self.agent.ask, question, self.conversation)


async def main() -> None:
    registry = ToolRegistry()
    agent = Agent(registry, ContextBuilder(Path(), registry))
    mei, sam = AsyncChat(agent, "mei"), AsyncChat(agent, "sam")
    for answer in await asyncio.gather(mei.ask("What is oolong?"), sam.ask("What is matcha?")):
        print(answer)


if __name__ == "__main__":
    asyncio.run(main())
