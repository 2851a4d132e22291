# Airflow on PostgreSQL, a Spark standalone cluster and a GPU worker. docs/deployment.md is the manual.
name: nightrec

x-service: &service
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local} # it rotates

x-health: &health
  interval: 30s
  timeout: 30s
  start_period: 2m

x-build: &build
  context: ../..
  dockerfile: infra/deploy/Dockerfile
  target: full
  args: {UID: "${NIGHTREC_UID:-1000}", GID: "${NIGHTREC_GID:-1000}"}

# Manifests hold absolute paths, so the folder has one path in every container and on the host.
x-data: &data
  type: bind
  source: ${NIGHTREC_DATA:?see .env.example}
  target: ${NIGHTREC_DATA:?see .env.example}
  bind: {create_host_path: false}

# The UI reads tasks' logs from here, so nothing runs a log server.
x-logs: &logs {type: volume, source: logs, target: /home/nightrec/airflow/logs}

x-airflow: &airflow
  <<: *service
  build: *build
  volumes: [*logs]
  depends_on: &prepared
    prepare: {condition: service_completed_successfully}
    redis: {condition: service_healthy}
  environment: &environment
    NIGHTREC_CONFIGS: ${NIGHTREC_CONFIGS:?see .env.example}
    NIGHTREC_GPU_POOL: gpu
    NIGHTREC_GPU_QUEUE: gpu
    AIRFLOW__API__BASE_URL: http://127.0.0.1:${AIRFLOW_PORT:-8080}
    AIRFLOW__API__SECRET_KEY: ${AIRFLOW_SECRET_KEY:?see .env.example}
    AIRFLOW__API_AUTH__JWT_SECRET: ${AIRFLOW_JWT_SECRET:?see .env.example}
    AIRFLOW__CELERY__BROKER_URL: redis://:${REDIS_PASSWORD:?see .env.example}@redis:6379/0
    AIRFLOW__CORE__DAGS_FOLDER: /opt/nightrec/dags
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
    AIRFLOW__CORE__EXECUTOR: CeleryExecutor
    AIRFLOW__CORE__FERNET_KEY: ${AIRFLOW_FERNET_KEY:?see .env.example}
    AIRFLOW__CORE__LOAD_EXAMPLES: "false"
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg://airflow:${POSTGRES_PASSWORD:?see .env.example}@postgres:5432/airflow

x-spark: &spark
  <<: *service
  build: *build

services:
  postgres:
    <<: *service
    image: postgres:15.18-bookworm
    user: postgres
    environment:
      POSTGRES_USER: airflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see .env.example}
    volumes: [{type: volume, source: postgres, target: /var/lib/postgresql/data}]
    healthcheck: {<<: *health, test: pg_isready --host 127.0.0.1 --username airflow}

  redis:
    <<: *service
    image: redis:8.8.0
    user: redis
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?see .env.example}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?see .env.example}
    healthcheck: {<<: *health, test: redis-cli ping | grep -q PONG}

  # A pool has as many slots as its worker: Airflow gives up on a task that waits long in a queue, but
  # not on one that waits for a slot.
  prepare:
    <<: *airflow
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}
    command:
      - sh
      - -ec
      - |
        airflow db migrate
        airflow pools set default_pool 1 "Each step uses every core"
        airflow pools set gpu 1 "One training a card"

  api-server:
    <<: *airflow
    ports: ["127.0.0.1:${AIRFLOW_PORT:-8080}:8080"]
    environment:
      <<: *environment
      ADMIN_PASSWORD: ${AIRFLOW_ADMIN_PASSWORD:?see .env.example}
      AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE: /home/nightrec/passwords.json
    command:
      - sh
      - -ec
      - |
        (umask 077; python -c 'import json, os; print(json.dumps({"admin": os.environ["ADMIN_PASSWORD"]}))' \
          > "$$AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE")
        exec airflow api-server
    healthcheck:
      <<: *health
      test: python -c "from urllib.request import urlopen; urlopen('http://127.0.0.1:8080/api/v2/version')"

  scheduler:
    <<: *airflow
    command: airflow scheduler --skip-serve-logs
    healthcheck: {<<: *health, test: airflow jobs check --job-type SchedulerJob --local}

  dag-processor:
    <<: *airflow
    command: airflow dag-processor
    volumes: [*logs, {<<: *data, read_only: true}]
    healthcheck: {<<: *health, test: airflow jobs check --job-type DagProcessorJob --local}

  worker:
    <<: *airflow
    command: airflow celery worker --queues default --concurrency 1 --celery-hostname worker --skip-serve-logs
    volumes: [*logs, *data]
    depends_on:
      <<: *prepared
      api-server: {condition: service_healthy}
      spark-worker: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: celery --broker "$$AIRFLOW__CELERY__BROKER_URL" inspect ping --timeout 10 --destination celery@worker

  # Always started, so that the queue is always served. It trains on the CPU unless compose.gpu.yaml is added.
  gpu-worker:
    <<: *airflow
    build: {<<: *build, target: gpu}
    command: airflow celery worker --queues gpu --concurrency 1 --celery-hostname gpu --skip-serve-logs
    volumes: [*logs, *data]
    depends_on:
      <<: *prepared
      api-server: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: celery --broker "$$AIRFLOW__CELERY__BROKER_URL" inspect ping --timeout 10 --destination celery@gpu

  spark-master:
    <<: *spark
    command: spark-class org.apache.spark.deploy.master.Master --host spark-master --webui-port 8090
    environment:
      SPARK_MASTER_OPTS: -Dspark.master.rest.enabled=false
    healthcheck:
      <<: *health
      test: python -c "from urllib.request import urlopen; urlopen('http://127.0.0.1:8090/json/')"

  spark-worker:
    <<: *spark
    command: >-
      spark-class org.apache.spark.deploy.worker.Worker spark://spark-master:7077
      --webui-port 8091 --work-dir /home/nightrec/spark
    volumes: [*data]
    depends_on:
      spark-master: {condition: service_healthy}
    healthcheck: # it has registered with the master
      <<: *health
      test: >-
        python -c "import json; from urllib.request import urlopen;
        assert json.load(urlopen('http://127.0.0.1:8091/json/'))['masterurl']"

volumes:
  logs:
  postgres:
