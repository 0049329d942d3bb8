from promptsteps import Agent, ContextBuilder, Conversation, ToolRegistry, Tools, add_builders

tools = Tools(".")
registry = ToolRegistry()
registry.register(tools.read_file)
context = ContextBuilder(tools.workspace, registry)
add_builders(context)
agent = Agent(registry, context)
print(agent.ask("What is the release branch called?", Conversation(user="guest", role="viewer")))
