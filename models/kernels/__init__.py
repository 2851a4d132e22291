"""Hot loops, compiled by numba. Spark's workers import these, so none of them imports torch."""
