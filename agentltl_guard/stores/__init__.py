"""Sessions that outlive a process."""
