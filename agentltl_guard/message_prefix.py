"""How the guard's own messages are told from a user's or a tool's."""

MESSAGE_PREFIX = "[agentltl-guard]"
