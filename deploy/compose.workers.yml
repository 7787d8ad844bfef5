# Train workers on another host, which join a stack that runs with compose.tls.yml. See docs/deployment.md.
name: equiprog-workers

services:
  train:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      target: cpu
      args:
        PYTHON_IMAGE: ${EQUIPROG_PYTHON_IMAGE:-python:3.11-slim}
    command: serve train
    init: true
    restart: unless-stopped
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    logging: {driver: local}
    environment:
      EQUIPROG_REDIS_URL_FILE: /run/secrets/redis-url
      EQUIPROG_S3_URL: https://${EQUIPROG_HOST:?the name of the stack's host, as in its certificate}:9443
      EQUIPROG_S3_ACCESS_KEY_FILE: /run/secrets/s3-access-key
      EQUIPROG_S3_SECRET_KEY_FILE: /run/secrets/s3-secret-key
      EQUIPROG_CA_FILE: /run/secrets/ca.crt
      EQUIPROG_FACTORIES: ${EQUIPROG_FACTORIES:-}
    secrets: [redis-url, s3-access-key, s3-secret-key, ca.crt]

secrets:
  redis-url: {file: "${EQUIPROG_JOIN:?the folder that deploy/invite wrote}/redis-url"}
  s3-access-key: {file: "${EQUIPROG_JOIN}/s3-access-key"}
  s3-secret-key: {file: "${EQUIPROG_JOIN}/s3-secret-key"}
  ca.crt: {file: "${EQUIPROG_JOIN}/ca.crt"}
