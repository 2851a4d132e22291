"""An Airflow DAG for each config in NIGHTREC_CONFIGS."""

from nightrec.dag import night_dags

night_dags()
