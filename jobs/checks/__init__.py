"""The gate: the input is checked before any work, and the tables before they are published."""

import sys

# Great Expectations imports Spark Connect, which takes a main module with no `__file__` for a doctest and
# exits with status 0. Airflow's local workers have such a module, and so has `python -c`.
vars(sys.modules["__main__"]).setdefault("__file__", None)
