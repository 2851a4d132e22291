"""What the data must look like: the config, the tables and the expectations on them."""
