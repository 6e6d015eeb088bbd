# docs/docker.md explains this file. A variable with no value here takes the one in your shell or in .env.
x-settings: &settings
  SEMLINK_HOST: 0.0.0.0
  SEMLINK_URL: http://tx:8000
  SEMLINK_CHANNEL_URL: http://channel:8001
  SEMLINK_RX_URL: http://rx:8002
  SEMLINK_SCHEDULER_IF_PRESENT: tcp://scheduler.semlink.invalid.:8786  # a name that no machine outside can have
  SEMLINK_STATE_DIR: /var/lib/semlink/state
  SEMLINK_MODELS_DIR: /var/lib/semlink/models
  SEMLINK_UNDER_COMPOSE: "true"
  SEMLINK_TASKS_DIR: /srv/tasks
  SEMLINK_DATA_DIR: /srv/data
  SEMLINK_PLUGINS_DIR: /srv/plugins
  SEMLINK_BUNDLES_DIR: /srv/bundles
  SEMLINK_ALLOWED_HOSTS:
  SEMLINK_API_KEY:
  SEMLINK_EXTERNAL_RECEIVE:
  SEMLINK_EXTERNAL_SEND:
  SEMLINK_EXTERNAL_TIMEOUT_S:
  SEMLINK_LOG_LEVEL:
  SEMLINK_MAX_KEPT_BYTES:
  SEMLINK_MAX_QUEUED_BYTES:
  SEMLINK_MAX_QUEUED_REQUESTS:
  SEMLINK_MAX_WAIT_S:
  SEMLINK_ONNX_PROVIDER:
  SEMLINK_PEER_TIMEOUT_S:
  SEMLINK_SCHEDULER:
  SEMLINK_THREADS:

# Only the job that downloads the weights gets these.
x-hub: &hub
  SEMLINK_PULL:
  HF_DEBUG:
  HF_ENDPOINT:
  HF_HUB_DISABLE_IMPLICIT_TOKEN:
  HF_HUB_DISABLE_PROGRESS_BARS:
  HF_HUB_DISABLE_TELEMETRY:
  HF_HUB_DISABLE_XET:
  HF_HUB_DOWNLOAD_TIMEOUT:
  HF_HUB_ETAG_TIMEOUT:
  HF_HUB_OFFLINE:
  HF_HUB_VERBOSITY:
  HF_TOKEN:
  HF_XET_HIGH_PERFORMANCE:

x-mounts:
  - &models ${SEMLINK_MODELS_DIR:-models}:/var/lib/semlink/models:ro
  - &kernels kernels:/var/lib/semlink/kernels
  - &tasks {type: bind, source: "${SEMLINK_TASKS_DIR:-./tasks}", target: /srv/tasks, read_only: true}
  - &data {type: bind, source: "${SEMLINK_DATA_DIR:-./data}", target: /srv/data, read_only: true}
  - &plugins {type: bind, source: "${SEMLINK_PLUGINS_DIR:-./plugins}", target: /srv/plugins, read_only: true}
  - &bundles {type: bind, source: "${SEMLINK_BUNDLES_DIR:-./bundles}", target: /srv/bundles, read_only: true}

x-container: &container
  image: ${SEMLINK_IMAGE:-semlink}
  pull_policy: never
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-service: &service
  <<: *container
  environment: *settings
  volumes: [*models, *kernels, *tasks, *plugins, *bundles]
  restart: unless-stopped
  stop_grace_period: 40s
  # Docker passes the name of a stopped container on to the host's resolver, whose search domain may have an `rx` too.
  dns_search: .
  depends_on:
    prepare: {condition: service_completed_successfully}

x-health: &health
  interval: 5s
  timeout: 10s
  retries: 5
  start_period: 300s

services:
  prepare:
    <<: *container
    build:
      context: .
      args:
        BASE_IMAGE: ${SEMLINK_BASE_IMAGE:-python:3.11-slim}
        PIP_INDEX_URL:
    command: [python, /opt/semlink/prepare.py]
    environment:
      <<: [*settings, *hub]
    volumes:
      - ${SEMLINK_MODELS_DIR:-models}:/var/lib/semlink/models
      - *kernels

  tx:
    <<: *service
    command: [semlink, serve, tx, --port=8000, --private-network]
    healthcheck:
      <<: *health
      test: [CMD, python, -S, /opt/semlink/healthy.py, "8000", /readyz]
    ports: ["127.0.0.1:${SEMLINK_PORT:-8000}:8000"]
    volumes: [*models, *kernels, *tasks, *plugins, *bundles, *data, "state:/var/lib/semlink/state"]
    # They start together, but tx stops first, so that its requests under way still find the others.
    depends_on:
      channel: {condition: service_started}
      rx: {condition: service_started}

  channel:
    <<: *service
    command: [semlink, serve, channel, --port=8001, --private-network]
    healthcheck:
      <<: *health
      test: [CMD, python, -S, /opt/semlink/healthy.py, "8001", /readyz]

  rx:
    <<: *service
    command: [semlink, serve, rx, --port=8002, --private-network]
    healthcheck:
      <<: *health
      test: [CMD, python, -S, /opt/semlink/healthy.py, "8002", /readyz]

  scheduler:
    <<: *service
    profiles: [cluster]
    command: [dask, scheduler, --port=8786, --no-dashboard, --dashboard-address=127.0.0.1:8787]
    healthcheck:
      <<: *health
      test: [CMD, python, -S, /opt/semlink/healthy.py, "8787", /health]
    volumes: [*kernels]  # it imports semlink to read a task
    networks:
      default: {aliases: [scheduler.semlink.invalid]}

  worker:
    <<: *service
    profiles: [cluster]
    command:
      [dask, worker, "tcp://scheduler:8786", --nthreads=1, --no-nanny, --no-dashboard, --dashboard-address=127.0.0.1:8787]
    healthcheck:
      <<: *health
      test: [CMD, python, -S, /opt/semlink/healthy.py, "8787", /health]
    environment:
      <<: *settings
      SEMLINK_THREADS: 1
    volumes: [*models, *kernels]
    deploy: {replicas: 2}
    depends_on:
      scheduler: {condition: service_healthy}

volumes:
  models:
  kernels:
  state:
