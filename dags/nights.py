"""An Airflow DAG for each config in NIGHTREC_CONFIGS."""

from nightrec.dag import night_dags

globals().update({f"night_{n}": dag for n, dag in enumerate(night_dags())})
