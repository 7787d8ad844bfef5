{{- if not .Values.s3.url }}
{{- if ne .Values.s3.credentials "keys" }}
{{- fail "s3.credentials can be aws only with an outside store in s3.url." }}
{{- end }}
apiVersion: v1
kind: Service
metadata: {{- include "equiprog.metadata" (list . "minio") | nindent 2 }}
spec:
  selector: {{- include "equiprog.labels" (list . "minio") | nindent 4 }}
  ports: [{name: s3, port: 9000}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "equiprog.metadata" (list . "minio") | nindent 2 }}
spec:
  replicas: 1
  serviceName: {{ include "equiprog.name" . }}-minio
  selector:
    matchLabels: {{- include "equiprog.labels" (list . "minio") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "equiprog.labels" (list . "minio") | nindent 8 }}
    spec:
      {{- include "equiprog.pod" . | nindent 6 }}
      containers:
        - name: minio
          image: {{ .Values.s3.image | quote }}
          args: [server, /data]
          {{- include "equiprog.container" . | nindent 10 }}
          resources: {{ toJson .Values.s3.resources }}
          ports: [{name: s3, containerPort: 9000}]
          env:
            - name: MINIO_ROOT_USER
              {{ include "equiprog.fromSecret" (list . "s3-access-key") }}
            - name: MINIO_ROOT_PASSWORD
              {{ include "equiprog.fromSecret" (list . "s3-secret-key") }}
            - {name: HOME, value: /tmp}
            - {name: MINIO_BROWSER, value: "off"}
            - {name: MINIO_UPDATE, value: "off"}
            # Deleted patient data lies in its trash this long.
            - {name: MINIO_API_DELETE_CLEANUP_INTERVAL, value: 2s}
          volumeMounts: [{name: store, mountPath: /data}]
          readinessProbe: {httpGet: {path: /minio/health/cluster, port: s3}, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /minio/health/live, port: s3}, timeoutSeconds: 5, failureThreshold: 6}
  volumeClaimTemplates:
    - metadata: {name: store}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.s3.storageClass }}
        storageClassName: {{ . | quote }}
        {{- end }}
        resources: {requests: {storage: {{ .Values.s3.size | quote }}}}
{{- end }}
