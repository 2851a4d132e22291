"""Why an item is in a list, in plain words."""
