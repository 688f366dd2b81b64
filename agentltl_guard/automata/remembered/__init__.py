"""What a policy's `remember` keeps, in the same cells as all other state. Each scope has one copy of each entry."""
