"""The page that says how a night went."""
