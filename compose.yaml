# Three nodes on one machine. docs/guides/install.md says how to start them, and how far this has been tested.
name: ozonide

x-container: &container
  image: ozonide:local
  pull_policy: never

# Your shell overrides .env, so these are not the names under which it may hold a client's key.
x-secret: &secret
  O3_CLUSTER_SECRET: ${O3_COMPOSE_CLUSTER_SECRET:?set it in .env to at least 16 random characters}

x-node: &node
  <<: *container
  environment:
    <<: *secret
    O3_ACCESS_KEY: ${O3_COMPOSE_ACCESS_KEY:?set it in .env}
    O3_SECRET_KEY: ${O3_COMPOSE_SECRET_KEY:?set it in .env}
    O3_DATA: /o3-data
    O3_CLUSTER_LISTEN: 0.0.0.0:9879
    O3_JOIN: o3-1:9879,o3-2:9879,o3-3:9879
  # Not on one another: a node serves only once it has a quorum.
  depends_on:
    init:
      condition: service_completed_successfully
  healthcheck:
    test: [CMD, curl, --fail, --silent, --show-error, --noproxy, "*", "http://127.0.0.1:9878/_o3/health/ready"]
    interval: 5s
    timeout: 5s
    start_period: 1m
  restart: unless-stopped
  stop_grace_period: 1m

services:
  # Founds the cluster only while all three volumes are new, so that a first node that has lost its own joins the others.
  init:
    <<: *container
    build: .
    environment: *secret
    entrypoint:
      - sh
      - -c
      - test -e /o3-data/o3.toml || test -e /second/o3.toml || test -e /third/o3.toml || o3 init --data /o3-data
    volumes: ["data-1:/o3-data", "data-2:/second:ro", "data-3:/third:ro"]

  o3-1:
    <<: *node
    command: [server, --advertise, "o3-1:9879"]
    volumes: ["data-1:/o3-data"]
    ports: ["127.0.0.1:9878:9878", "127.0.0.1:9888:9888"]

  o3-2:
    <<: *node
    command: [server, --advertise, "o3-2:9879"]
    volumes: ["data-2:/o3-data"]
    ports: ["127.0.0.1:9002:9878"]

  o3-3:
    <<: *node
    command: [server, --advertise, "o3-3:9879"]
    volumes: ["data-3:/o3-data"]
    ports: ["127.0.0.1:9003:9878"]

volumes:
  data-1:
  data-2:
  data-3:
