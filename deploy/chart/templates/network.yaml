{{- if .Values.networkPolicy.enabled }}
{{- if and (or .Values.redis.outside .Values.s3.url) (not .Values.networkPolicy.egress) }}
{{- fail "Outside servers need rules in networkPolicy.egress, or the services could not reach them." }}
{{- end }}
# Nothing comes in or goes out, but for names, the servers and what the other two policies allow.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "equiprog.metadata" (list . "services") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "equiprog.release" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - to:
        - podSelector:
            matchLabels: {{- include "equiprog.release" . | nindent 14 }}
      ports: [{port: 6379}, {port: 9000}]
    {{- range .Values.networkPolicy.egress }}
    - {{ toJson . }}
    {{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "equiprog.metadata" (list . "servers") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "equiprog.release" . | nindent 6 }}
    matchExpressions: [{key: app.kubernetes.io/component, operator: In, values: [redis, minio]}]
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {{- include "equiprog.release" . | nindent 14 }}
        {{- range .Values.networkPolicy.clients }}
        - {{ toJson . }}
        {{- end }}
      ports: [{port: 6379}, {port: 9000}]
{{- /* An empty list of peers would let everyone in. */}}
{{- with .Values.networkPolicy.scrapers }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "equiprog.metadata" (list $ "metrics") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "equiprog.labels" (list $ "coordinator") | nindent 6 }}
  policyTypes: [Ingress]
  ingress: [{from: {{ toJson . }}, ports: [{port: {{ $.Values.metrics.port }}}]}]
{{- end }}
{{- end }}
