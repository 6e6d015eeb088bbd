x-environment: &environment
  SEMLINK_CHANNEL_URL: http://channel:8001
  SEMLINK_RX_URL: http://rx:8002
  SEMLINK_API_KEY: ${SEMLINK_API_KEY:-}
  SEMLINK_MODELS_DIR: /var/lib/semlink/models
  SEMLINK_STATE_DIR: /var/lib/semlink/state
  SEMLINK_TASKS_DIR: /srv/tasks
  SEMLINK_DATA_DIR: /srv/data
  NUMBA_CACHE_DIR: /var/lib/semlink/kernels

x-service: &service
  build: .
  environment: *environment
  restart: unless-stopped
  init: true
  stop_grace_period: 40s
  volumes:
    - models:/var/lib/semlink/models:ro
    - kernels:/var/lib/semlink/kernels
    - ./tasks:/srv/tasks:ro
  depends_on:
    models:
      condition: service_completed_successfully

# The first start compiles the kernels, hence the long start period.
x-health: &health
  interval: 5s
  timeout: 10s
  retries: 5
  start_period: 300s

services:
  models:
    build: .
    command: ["semlink", "models", "pull"]
    environment: *environment
    restart: "no"
    volumes:
      - models:/var/lib/semlink/models

  rx:
    <<: *service
    command: ["semlink", "serve", "rx", "--host", "0.0.0.0", "--port", "8002", "--private-network"]
    healthcheck:
      <<: *health
      test: ["CMD", "python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:8002/readyz', timeout=8)"]

  channel:
    <<: *service
    command: ["semlink", "serve", "channel", "--host", "0.0.0.0", "--port", "8001", "--private-network"]
    healthcheck:
      <<: *health
      test: ["CMD", "python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:8001/readyz', timeout=8)"]

  tx:
    <<: *service
    command: ["semlink", "serve", "tx", "--host", "0.0.0.0", "--port", "8000", "--private-network"]
    healthcheck:
      <<: *health
      test: ["CMD", "python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/readyz', timeout=8)"]
    ports:
      - "127.0.0.1:${SEMLINK_PORT:-8000}:8000"
    volumes:
      - models:/var/lib/semlink/models:ro
      - kernels:/var/lib/semlink/kernels
      - state:/var/lib/semlink/state
      - ./tasks:/srv/tasks:ro
      - ./data:/srv/data:ro
    depends_on:
      channel:
        condition: service_healthy
      rx:
        condition: service_healthy

volumes:
  models:
  kernels:
  state:
