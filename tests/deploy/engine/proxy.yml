# The tests' addition to docker-compose.yml: the proxy that Docker's configuration gives every container.
services:
  proxy:
    image: ${SEMLINK_IMAGE}
    pull_policy: never
    init: true
    command: [python, /proxy.py]
    volumes: ["./proxy.py:/proxy.py:ro", "./weights:/weights:ro"]
  prepare:
    depends_on: [proxy]
