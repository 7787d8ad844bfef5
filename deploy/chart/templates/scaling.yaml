{{- $name := include "equiprog.name" . }}
{{- if .Values.metrics.podMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "equiprog.metadata" (list . "coordinator") | nindent 2 }}
    {{- with .Values.metrics.podMonitorLabels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels: {{- include "equiprog.labels" (list . "coordinator") | nindent 6 }}
  podMetricsEndpoints: [{port: metrics, interval: 10s, honorLabels: true}]
{{- end }}
{{- $release := .Values.keda.selector | default (printf `namespace="%s",pod=~"%s-coordinator-.*"` .Release.Namespace $name) }}
{{- range $pool, $settings := .Values.train }}
{{- if and $.Values.keda.enabled $settings.maxReplicas }}
{{- /* Cores can train everything, and GPUs only networks. */}}
{{- $series := printf `{%s,service="train"%s}` $release (ternary `,device="gpu"` "" (eq $pool "gpu")) }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {{- include "equiprog.metadata" (list $ (print "train-" $pool)) | nindent 2 }}
spec:
  scaleTargetRef: {name: {{ $name }}-train-{{ $pool }}}
  minReplicaCount: 0
  maxReplicaCount: {{ $settings.maxReplicas }}
  pollingInterval: {{ $.Values.keda.pollingInterval }}
  cooldownPeriod: {{ $.Values.keda.cooldownPeriod }}
  triggers:
    - type: prometheus
      metadata:
        serverAddress: {{ required "Set keda.prometheus to Prometheus's address, or keda.enabled to false." $.Values.keda.prometheus | quote }}
        # The workers that are wanted: one for each share of the seconds, and no more than there are jobs.
        query: {{ printf "clamp_max(sum(equiprog_job_seconds%s) / %d, scalar(sum(equiprog_jobs%s)))" $series (int $settings.secondsPerWorker) $series | quote }}
        threshold: "1"
        activationThreshold: {{ divf ($settings.startAtSeconds | default 0) $settings.secondsPerWorker | quote }}
        # With no answer the workers stay, since their jobs may still be running.
        ignoreNullValues: "false"
{{- end }}
{{- end }}
