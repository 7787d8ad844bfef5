{{- define "equiprog.name" -}}
{{ .Release.Name | trunc 40 | trimSuffix "-" }}
{{- end }}

{{- define "equiprog.release" -}}
app.kubernetes.io/name: equiprog
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes the root and a component's name, as do the next two. */}}
{{- define "equiprog.labels" -}}
{{ include "equiprog.release" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "equiprog.metadata" -}}
name: {{ include "equiprog.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "equiprog.labels" . | nindent 2 }}
{{- end }}

{{- define "equiprog.fromSecret" -}}
valueFrom: {secretKeyRef: {name: {{ (first .).Values.secret | quote }}, key: {{ last . }}}}
{{- end }}

{{- define "equiprog.pod" -}}
automountServiceAccountToken: false
# Their variables would begin with the release's name, and could pass for our settings.
enableServiceLinks: false
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "equiprog.container" -}}
imagePullPolicy: {{ .Values.imagePullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
{{- end }}

{{/* The health file is touched while the service reaches Redis. Takes the greatest age in seconds. */}}
{{- define "equiprog.probe" -}}
exec: {command: [sh, -c, 'find "$EQUIPROG_HEALTH_FILE" -newermt "-{{ . }} seconds" | grep -q .']}
timeoutSeconds: 10
{{- end }}
