"""Hooks for coding agents. `process` answers an event as a command, and `events` does so in any process."""
