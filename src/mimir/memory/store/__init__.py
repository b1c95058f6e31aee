"""How memories are stored: the record, drafts, changes, passages and retention."""
