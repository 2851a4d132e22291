"""Airflow's DAG folder."""
