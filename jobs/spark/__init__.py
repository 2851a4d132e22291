"""The jobs that run on Spark: from the raw inputs to the graphs of both cuts."""
