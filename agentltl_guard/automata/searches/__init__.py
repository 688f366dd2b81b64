"""What could still happen: whether a rule can be met, whether rules conflict, and the way out of a refusal."""
