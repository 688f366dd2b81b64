"""Rules, policies and policy files."""
