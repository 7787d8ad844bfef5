# `docker compose up`, then `deploy/equiprog submit study.yaml --out results`. See docs/deployment.md.
name: equiprog

x-confined: &confined
  user: "10001:10001"
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}

x-image: &image
  <<: *confined
  build:
    context: .
    dockerfile: deploy/Dockerfile
    target: cpu
    args:
      PYTHON_IMAGE: ${EQUIPROG_PYTHON_IMAGE:-python:3.11-slim}

x-client: &client
  <<: *image
  init: true
  environment:
    EQUIPROG_REDIS_URL_FILE: /credentials/redis-url
    EQUIPROG_S3_URL: http://minio:9000
    EQUIPROG_FACTORIES: ${EQUIPROG_FACTORIES:-}
    EQUIPROG_S3_ACCESS_KEY_FILE: /credentials/s3-access-key
    EQUIPROG_S3_SECRET_KEY_FILE: /credentials/s3-secret-key
  volumes: ["credentials:/credentials:ro"]

x-service: &service
  <<: *client
  restart: unless-stopped
  depends_on:
    redis: {condition: service_healthy}
    minio: {condition: service_healthy}

x-server: &server
  <<: *confined
  restart: unless-stopped
  depends_on:
    # Without its credentials MinIO would start with a password that everyone knows.
    credentials: {condition: service_completed_successfully}

services:
  credentials:
    <<: *image
    entrypoint: [sh, /opt/equiprog/credentials.sh]
    healthcheck: {disable: true}
    network_mode: none
    # The store's volume is mounted only so that it gets its owner.
    volumes: ["credentials:/credentials", "store:/store"]

  redis:
    <<: *server
    image: ${EQUIPROG_REDIS_IMAGE:-redis:8.8-alpine}
    command: [redis-server, /credentials/redis.conf]
    volumes: ["credentials:/credentials:ro"]
    tmpfs: ["/data:uid=10001,gid=10001"]
    ports: ["127.0.0.1:${EQUIPROG_REDIS_PORT:-6379}:6379"]
    healthcheck:
      test: REDISCLI_AUTH=$$(cat /credentials/redis-password) redis-cli ping | grep -q PONG
      interval: 5s
      start_period: 30s

  minio:
    <<: *server
    image: ${EQUIPROG_MINIO_IMAGE:-pgsty/silo:RELEASE.2026-11-12T00-00-00Z}
    command: server /data
    environment:
      HOME: /tmp
      MINIO_ROOT_USER_FILE: /credentials/s3-access-key
      MINIO_ROOT_PASSWORD_FILE: /credentials/s3-secret-key
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
      # Deleted patient data lies in its trash this long. The default is five minutes.
      MINIO_API_DELETE_CLEANUP_INTERVAL: 2s
    volumes: ["credentials:/credentials:ro", "store:/data:nocopy"]
    ports: ["127.0.0.1:${EQUIPROG_S3_PORT:-9000}:9000"]
    healthcheck:
      test: curl -fs http://localhost:9000/minio/health/cluster
      interval: 5s
      start_period: 30s

  coordinator: {<<: *service, command: serve coordinator}
  preprocess: {<<: *service, command: serve preprocess}
  train: {<<: *service, command: serve train}
  evaluate: {<<: *service, command: serve evaluate}
  explain: {<<: *service, command: serve explain}

  # Run by deploy/equiprog, as the host's user. The group lets it read the credentials.
  cli:
    <<: *client
    profiles: [cli]
    group_add: ["10001"]
    healthcheck: {disable: true}

volumes:
  credentials:
  store:
