{{- if not .Values.redis.outside }}
apiVersion: v1
kind: Service
metadata: {{- include "equiprog.metadata" (list . "redis") | nindent 2 }}
spec:
  selector: {{- include "equiprog.labels" (list . "redis") | nindent 4 }}
  ports: [{name: redis, port: 6379}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "equiprog.metadata" (list . "redis") | nindent 2 }}
spec:
  replicas: 1
  # Two at once would each hold half of the leases.
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "equiprog.labels" (list . "redis") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "equiprog.labels" (list . "redis") | nindent 8 }}
    spec:
      {{- include "equiprog.pod" . | nindent 6 }}
      containers:
        - name: redis
          image: {{ .Values.redis.image | quote }}
          # It saves nothing, since the store can rebuild it all. The password stays off the command line.
          command: [sh, -c, 'umask 077; printf ''save ""\nrequirepass %s\n'' "$REDISCLI_AUTH" > /tmp/redis.conf; exec redis-server /tmp/redis.conf']
          {{- include "equiprog.container" . | nindent 10 }}
          resources: {{ toJson .Values.redis.resources }}
          ports: [{name: redis, containerPort: 6379}]
          env:
            - name: REDISCLI_AUTH
              {{ include "equiprog.fromSecret" (list . "redis-password") }}
          readinessProbe:
            exec: {command: [sh, -c, redis-cli ping | grep -q PONG]}
            timeoutSeconds: 5
          livenessProbe: {tcpSocket: {port: redis}, failureThreshold: 6}
{{- end }}
