"""Rule induction on the rough-set rules."""
