{{- $name := include "equiprog.name" . }}
{{- $deployments := dict }}
{{- range $service, $settings := .Values.services }}
{{- $_ := set $deployments $service (merge (dict "service" $service) $settings) }}
{{- end }}
{{- range $pool, $settings := .Values.train }}
{{- if $settings.maxReplicas }}
{{- $device := ternary "auto" "cpu" (eq $pool "gpu") }}
{{- $replicas := ternary 0 $settings.maxReplicas $.Values.keda.enabled }}
{{- $_ := set $deployments (print "train-" $pool) (merge (dict "service" "train" "device" $device "replicas" $replicas) $settings) }}
{{- end }}
{{- end }}
{{- if and .Values.train.gpu.maxReplicas (not .Values.train.gpu.image) }}
{{- fail "Set train.gpu.image to an image of the Dockerfile's cuda stage." }}
{{- end }}
{{- if not .Values.train.cpu.maxReplicas }}
{{- fail "train.cpu.maxReplicas must be at least 1, since GPUs start only for a large backlog." }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "equiprog.metadata" (list . "services") | nindent 2 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
{{- range $component, $settings := $deployments }}
{{- $coordinator := eq $component "coordinator" }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "equiprog.metadata" (list $ $component) | nindent 2 }}
spec:
  {{- /* Left out for KEDA's pools, or every upgrade would reset them. */}}
  {{- with $settings.replicas }}
  replicas: {{ . }}
  {{- end }}
  selector:
    matchLabels: {{- include "equiprog.labels" (list $ $component) | nindent 6 }}
  template:
    metadata:
      labels: {{- include "equiprog.labels" (list $ $component) | nindent 8 }}
      {{- if $coordinator }}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "{{ $.Values.metrics.port }}"}
      {{- end }}
    spec:
      {{- include "equiprog.pod" $ | nindent 6 }}
      serviceAccountName: {{ $name }}-services
      terminationGracePeriodSeconds: {{ $.Values.terminationGracePeriodSeconds }}
      # The pause container then reaps the processes that a killed job leaves.
      shareProcessNamespace: true
      nodeSelector: {{ toJson ($settings.nodeSelector | default dict) }}
      tolerations: {{ toJson ($settings.tolerations | default list) }}
      containers:
        - name: {{ $settings.service }}
          image: {{ $settings.image | default $.Values.image | required "Set image to your build of deploy/Dockerfile." | quote }}
          args: [serve, {{ $settings.service }}]
          {{- include "equiprog.container" $ | nindent 10 }}
          resources: {{ toJson $settings.resources }}
          {{- if $coordinator }}
          ports: [{name: metrics, containerPort: {{ $.Values.metrics.port }}}]
          {{- end }}
          readinessProbe:
            {{- include "equiprog.probe" 60 | nindent 12 }}
            periodSeconds: 10
          # Slow to act, since a service waits out its servers' outages by itself.
          livenessProbe:
            {{- include "equiprog.probe" 60 | nindent 12 }}
            periodSeconds: 60
            failureThreshold: 10
          env:
            - {name: EQUIPROG_HEALTH_FILE, value: /tmp/equiprog-alive}
            {{- if $.Values.redis.outside }}
            - name: EQUIPROG_REDIS_URL
              {{ include "equiprog.fromSecret" (list $ "redis-url") }}
            {{- else }}
            - name: REDIS_PASSWORD
              {{ include "equiprog.fromSecret" (list $ "redis-password") }}
            - {name: EQUIPROG_REDIS_URL, value: "redis://:$(REDIS_PASSWORD)@{{ $name }}-redis:6379/0"}
            {{- end }}
            - {name: EQUIPROG_S3_URL, value: {{ $.Values.s3.url | default (printf "http://%s-minio:9000" $name) | quote }}}
            - {name: EQUIPROG_S3_BUCKET, value: {{ $.Values.s3.bucket | quote }}}
            - {name: EQUIPROG_S3_REGION, value: {{ $.Values.s3.region | quote }}}
            - {name: EQUIPROG_S3_CREDENTIALS, value: {{ $.Values.s3.credentials }}}
            {{- if eq $.Values.s3.credentials "keys" }}
            - name: EQUIPROG_S3_ACCESS_KEY
              {{ include "equiprog.fromSecret" (list $ "s3-access-key") }}
            - name: EQUIPROG_S3_SECRET_KEY
              {{ include "equiprog.fromSecret" (list $ "s3-secret-key") }}
            {{- end }}
            {{- if $.Values.caSecret }}
            - {name: EQUIPROG_CA_FILE, value: /authority/ca.crt}
            {{- end }}
            {{- if $coordinator }}
            - {name: EQUIPROG_METRICS_PORT, value: "{{ $.Values.metrics.port }}"}
            {{- end }}
            {{- with $settings.device }}
            - {name: EQUIPROG_DEVICE, value: {{ . }}}
            {{- end }}
            {{- range $variable, $value := $.Values.env }}
            - {name: {{ $variable | quote }}, value: {{ $value | quote }}}
            {{- end }}
          {{- with $.Values.caSecret }}
          volumeMounts: [{name: authority, mountPath: /authority, readOnly: true}]
      volumes: [{name: authority, secret: {secretName: {{ . | quote }}, items: [{key: ca.crt, path: ca.crt}]}}]
          {{- end }}
{{- end }}
