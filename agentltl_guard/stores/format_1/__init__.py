"""The migration of cells from version 1 of the format. It runs when a policy is first adopted on them."""
