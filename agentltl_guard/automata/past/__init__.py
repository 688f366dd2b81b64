"""A fast path for rules that only look back, where slicing would have to keep every pair of values."""
