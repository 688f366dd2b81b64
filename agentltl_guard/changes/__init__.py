"""What an edit of a policy changes: in its rules, in the verdicts on recorded runs, and for stored sessions."""
