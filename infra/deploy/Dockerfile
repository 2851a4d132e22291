# Two targets: `gpu` trains and ranks, and `full` adds Java, Spark and the checks.
# The context is the repository's root.

FROM python:3.14.8-slim-bookworm AS base
ENV PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore
WORKDIR /opt/nightrec

FROM base AS wheel
COPY . .
RUN pip wheel --no-deps --wheel-dir /wheel .

# The libraries are installed without the code, so that a change of code does not fetch torch again.
FROM base AS libraries
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*
COPY pyproject.toml requirements.txt ./
COPY infra/deploy/requirements.txt deploy.txt
RUN touch README.md && pip install -c requirements.txt -r deploy.txt ".[airflow]"
# Hadoop and Airflow look the user up by id, so it needs an account.
ARG UID=1000 GID=1000
RUN groupadd --non-unique --gid "$GID" nightrec \
    && useradd --no-log-init --create-home --uid "$UID" --gid "$GID" nightrec \
    && install -d -o "$UID" -g "$GID" /home/nightrec/airflow /home/nightrec/airflow/logs

FROM libraries AS gpu
RUN --mount=from=wheel,source=/wheel,target=/wheel pip install --no-deps --force-reinstall /wheel/*.whl
COPY dags dags
USER nightrec
WORKDIR /home/nightrec

FROM libraries AS full
RUN apt-get update && apt-get install -y --no-install-recommends openjdk-17-jre-headless procps \
    && rm -rf /var/lib/apt/lists/*
RUN pip install -c requirements.txt ".[spark]"
RUN --mount=from=wheel,source=/wheel,target=/wheel pip install --no-deps --force-reinstall /wheel/*.whl
COPY dags dags
USER nightrec
WORKDIR /home/nightrec
