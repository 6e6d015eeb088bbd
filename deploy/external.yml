# Lets a flowgraph on this machine be channel=external. docs/over-the-air.md explains it.
services:
  channel:
    environment:
      SEMLINK_EXTERNAL_SEND: tcp://0.0.0.0:5555
      SEMLINK_EXTERNAL_RECEIVE: tcp://host.docker.internal:5556
    ports: ["127.0.0.1:5555:5555"]
    extra_hosts: ["host.docker.internal:host-gateway"]
