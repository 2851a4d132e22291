import os
from tempfile import TemporaryDirectory

from hypothesis import settings

from nightrec.jobs.spark import session

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

# The shared session lives long enough for Java's optimising compiler to pay.
session.QUICK_JAVA = "-XX:+UseParallelGC"

# Importing Airflow writes its settings to its home.
_airflow_home = TemporaryDirectory()
os.environ["AIRFLOW_HOME"] = _airflow_home.name
