# Opens the servers to workers on other hosts, over TLS alone. See docs/deployment.md.
x-client: &client
  environment:
    EQUIPROG_S3_URL: https://minio:9000
    EQUIPROG_CA_FILE: /run/secrets/ca.crt
  secrets: [ca.crt]

services:
  redis:
    command:
      - redis-server
      - /credentials/redis.conf
      - --tls-port 6380
      - --tls-auth-clients no
      - --tls-cert-file /run/secrets/public.crt
      - --tls-key-file /run/secrets/private.key
    secrets: [public.crt, private.key]
    ports: ["${EQUIPROG_LISTEN:?the address on which other hosts reach this one}:6380:6380"]
  minio:
    command: server /data --certs-dir /certificates
    secrets:
      - {source: public.crt, target: /certificates/public.crt}
      - {source: private.key, target: /certificates/private.key}
      - {source: ca.crt, target: /certificates/CAs/ca.crt}
    ports: ["${EQUIPROG_LISTEN}:9443:9000"]
    healthcheck:
      test: curl -fs --cacert /certificates/CAs/ca.crt https://minio:9000/minio/health/cluster
  coordinator: *client
  preprocess: *client
  train: *client
  evaluate: *client
  explain: *client
  cli: *client

secrets:
  ca.crt: {file: "${EQUIPROG_CERTIFICATES:?the folder of ca.crt, public.crt and private.key}/ca.crt"}
  public.crt: {file: "${EQUIPROG_CERTIFICATES}/public.crt"}
  private.key: {file: "${EQUIPROG_CERTIFICATES}/private.key"}
