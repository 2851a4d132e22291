import os
from tempfile import TemporaryDirectory

from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

# Importing Airflow writes its settings to its home.
_airflow_home = TemporaryDirectory()
os.environ["AIRFLOW_HOME"] = _airflow_home.name
