"""What the sequence models share. See docs/models/sasrec.md."""
