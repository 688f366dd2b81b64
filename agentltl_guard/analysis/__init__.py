"""What can be told of a policy before anything runs."""
