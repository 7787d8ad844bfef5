# docs/deployment.md installs the chart. No password belongs here.

# Built from deploy/Dockerfile, and pushed to your registry.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# A Secret of yours. It has `redis-password` (or `redis-url`, for an outside Redis), `s3-access-key` and `s3-secret-key`.
secret: equiprog
# A Secret with `ca.crt`, if the outside servers' certificates come from an authority of your own.
caSecret: ""

redis:
  outside: false
  image: redis:8.8-alpine
  resources: {requests: {cpu: 100m, memory: 128Mi}}

s3:
  url: ""  # of an outside store. Left empty, the chart starts MinIO
  bucket: equiprog
  region: ""
  credentials: keys  # or `aws`, for a role
  image: pgsty/silo:RELEASE.2026-11-12T00-00-00Z
  size: 50Gi
  storageClass: ""
  resources: {requests: {cpu: 250m, memory: 512Mi}}

serviceAccount:
  annotations: {}  # such as eks.amazonaws.com/role-arn

# Further variables for every service, such as EQUIPROG_FACTORIES.
env: {}

# A stopped worker hands its job back within seconds. The rest is for a store that is slow to answer.
terminationGracePeriodSeconds: 60

services:
  coordinator: {replicas: 1, resources: {requests: {cpu: 500m, memory: 2Gi}}}
  preprocess: {replicas: 1, resources: {requests: {cpu: 500m, memory: 2Gi}}}
  evaluate: {replicas: 1, resources: {requests: {cpu: 500m, memory: 2Gi}}}
  explain: {replicas: 1, resources: {requests: {cpu: 500m, memory: 2Gi}}}

# Each pool gets a worker for every `secondsPerWorker` of its backlog, counted in seconds on one core.
train:
  cpu:
    maxReplicas: 16
    secondsPerWorker: 30
    resources: {requests: {cpu: "1", memory: 2Gi}}
  gpu:
    maxReplicas: 0  # 0 leaves the pool out
    secondsPerWorker: 3600
    startAtSeconds: 600  # a smaller backlog is done before a GPU's pod has started
    image: ""  # built from the Dockerfile's `cuda` stage
    resources: {requests: {cpu: "1", memory: 8Gi}, limits: {nvidia.com/gpu: 1}}
    tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]

keda:
  enabled: true  # without KEDA, each pool has `maxReplicas` workers at all times
  prometheus: ""  # its address, such as http://prometheus-operated.monitoring:9090
  selector: ""  # the labels that pick this release's series. Left empty, its `namespace` and `pod`
  pollingInterval: 10
  cooldownPeriod: 120

metrics:
  port: 9464
  podMonitor: false  # for the Prometheus Operator. Other set-ups read the pod's annotations
  podMonitorLabels: {}

networkPolicy:
  enabled: true
  clients: []  # peers that may reach the chart's Redis and MinIO, beside the services
  scrapers: [{namespaceSelector: {}}]  # peers that may read the metrics
  egress: []  # rules that let the services reach outside servers
