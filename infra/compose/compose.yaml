# Dagster, PostgreSQL and MLflow on one machine: see docs/guide/operations.md.
# Neither UI has a login, so both are published on loopback only.
name: rpa-lab

x-database: &database
  PGHOST: postgres
  PGPORT: "5432"
  PGUSER: rpa
  PGPASSWORD: &password ${POSTGRES_PASSWORD:?put it in infra/compose/.env}

x-ours: &ours
  image: rpa-lab:cpu
  # The name is local, and a registry's image of that name would be a stranger's.
  pull_policy: never
  init: true
  restart: unless-stopped

x-dagster: &dagster
  <<: *ours
  environment: &dagster-environment
    <<: *database
    DAGSTER_HOME: /opt/dagster
  volumes:
    - data:/data
    - ./dagster.yaml:/opt/dagster/dagster.yaml:ro
    - ./workspace.yaml:/opt/dagster/workspace.yaml:ro

x-patience: &patience
  interval: 30s
  timeout: 20s
  start_period: 120s

services:
  postgres:
    image: postgres:15-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: rpa
      POSTGRES_PASSWORD: *password
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    healthcheck:
      <<: *patience
      # Over TCP, since the server that runs databases.sql answers on its socket and then stops.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432"]

  mlflow:
    <<: *ours
    command: [mlflow, server, --host, 0.0.0.0, --port, "5000", --workers, "2", --artifacts-destination, /mlflow]
    environment:
      <<: *database
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg2:///mlflow
      # By default MLflow refuses a request that calls it by a host name.
      MLFLOW_SERVER_ALLOWED_HOSTS: mlflow:*,localhost:*,127.0.0.1:*
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    volumes:
      - mlflow:/mlflow
    ports:
      - 127.0.0.1:${MLFLOW_UI_PORT:-5000}:5000
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *patience
      test: [CMD, wget, --quiet, --output-document=-, "http://127.0.0.1:5000/health"]

  # Loads the studies, and runs them. Being a server of its own lets the UI cancel a run that the daemon started.
  code:
    <<: *dagster
    command: [dagster, code-server, start, --host, 0.0.0.0, --port, "4000", -m, rpa_assets.definitions]
    env_file:
      - {path: .env, required: false}
    environment:
      <<: *dagster-environment
      RPA_HOME: /data/workspace
      RPA_STUDIES: /studies
      MLFLOW_TRACKING_URI: http://mlflow:5000
      RPA_MLFLOW_UI: http://localhost:${MLFLOW_UI_PORT:-5000}
    volumes:
      - data:/data
      - ./dagster.yaml:/opt/dagster/dagster.yaml:ro
      # Runs write the drafts of rubrics here.
      - ${STUDIES_FOLDER:-../../studies}:/studies
    depends_on:
      mlflow: {condition: service_healthy}
    healthcheck:
      <<: *patience
      test: [CMD, dagster, api, grpc-health-check, --port, "4000"]

  webserver:
    <<: *dagster
    command: [dagster-webserver, --host, 0.0.0.0, --port, "3000", --workspace, /opt/dagster/workspace.yaml]
    ports:
      - 127.0.0.1:${DAGSTER_UI_PORT:-3000}:3000
    depends_on:
      code: {condition: service_healthy}
    healthcheck:
      <<: *patience
      test: [CMD, wget, --quiet, --output-document=-, "http://127.0.0.1:3000/server_info"]

  daemon:
    <<: *dagster
    command: [dagster-daemon, run, --workspace, /opt/dagster/workspace.yaml]
    # After the webserver, so that only one of them creates Dagster's tables.
    depends_on:
      webserver: {condition: service_healthy}

volumes:
  data:
  mlflow:
  postgres:
