import os
from tempfile import TemporaryDirectory

from hypothesis import settings

from nightrec.jobs.spark import session

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

# The shared session lives long enough for Java's optimising compiler to pay, if that has a core to itself.
if "PYTEST_XDIST_WORKER" not in os.environ:
    session.QUICK_JAVA = "-XX:+UseParallelGC"

# The slow tests start Java some thirty times, and a quarter of each start goes to checking Spark's own jars.
os.environ["SPARK_SUBMIT_OPTS"] = "-XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"

# Importing Airflow writes its settings to its home.
_airflow_home = TemporaryDirectory()
os.environ["AIRFLOW_HOME"] = _airflow_home.name
