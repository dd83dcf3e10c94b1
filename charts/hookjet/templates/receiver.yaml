{{- $self := list . "receiver" -}}
{{- $ownTLS := eq .Values.tls.mode "receiver" -}}
{{- $autoscaled := and .Values.receiver.autoscaling.enabled (gt (int .Values.receiver.replicas) 0) -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "hookjet.metadata" $self | nindent 2 }}
spec:
  {{- if not $autoscaled }}
  replicas: {{ .Values.receiver.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  {{- include "hookjet.workload" $self | nindent 2 }}
    spec:
      {{- include "hookjet.pod" $self | nindent 6 }}
      # A stopping receiver accepts requests for 5 s, until the load balancers have removed it. Its last request can take 35 s.
      # It then tries for 3 s to empty its spool.
      terminationGracePeriodSeconds: 45
      containers:
        - name: receiver
          {{- include "hookjet.container" $self | nindent 10 }}
          args:
            - receiver
            {{- include "hookjet.natsArgs" $self | nindent 12 }}
            - --ledger-memory={{ .Values.receiver.ledgerMemory }}
            - --body-memory={{ .Values.receiver.bodyMemory }}
            - --spool-dir=/var/spool/hookjet
            {{- with .Values.receiver.spoolSize }}
            - --spool-size={{ . }}
            {{- end }}
            {{- if $ownTLS }}
            - --tls-cert=/etc/hookjet/tls/tls.crt
            - --tls-key=/etc/hookjet/tls/tls.key
            {{- end }}
            {{- with .Values.trustedProxies }}
            - --trusted-proxies={{ join "," . }}
            {{- end }}
            {{- if .Values.tls.endsBeforeProxy }}
            - --tls-ends-before-proxy
            {{- end }}
          env:
            {{- include "hookjet.memoryLimit" .Values.receiver.resources | nindent 12 }}
            {{- with .Values.tracing.endpoint }}
            - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: {{ quote . }}}
            - {name: OTEL_TRACES_SAMPLER, value: traceidratio}
            - {name: OTEL_TRACES_SAMPLER_ARG, value: {{ quote $.Values.tracing.sampleRatio }}}
            {{- end }}
          ports:
            - {name: webhooks, containerPort: 8443}
            - {name: admin, containerPort: 8081}
          {{- include "hookjet.probes" . | nindent 10 }}
          volumeMounts:
            - {name: spool, mountPath: /var/spool/hookjet}
            {{- include "hookjet.natsMounts" $self | trim | nindent 12 }}
            {{- if $ownTLS }}
            - {name: tls, mountPath: /etc/hookjet/tls, readOnly: true}
            {{- end }}
      volumes:
        # The receiver limits the size itself. With a sizeLimit, the kubelet could evict the pod, which would delete the spool.
        - {name: spool, emptyDir: {}}
        {{- include "hookjet.natsVolumes" $self | trim | nindent 8 }}
        {{- if $ownTLS }}
        - name: tls
          secret:
            secretName: {{ .Values.tls.secretName | default (ternary "hookjet-receiver-tls" "hookjet-receiver-issued" (empty .Values.tls.certManager.issuerName)) | quote }}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "hookjet.metadata" $self | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  {{- if ne .Values.service.type "ClusterIP" }}
  # This keeps the sender's address. Otherwise every request would come from a node, whose address may be in trustedProxies.
  externalTrafficPolicy: Local
  {{- end }}
  selector:
    {{- include "hookjet.labels" "receiver" | nindent 4 }}
  ports:
    - {name: {{ ternary "https" "http" $ownTLS }}, port: {{ include "hookjet.servicePort" . }}, targetPort: webhooks}
{{- with .Values.receiver.autoscaling }}
{{- if $autoscaled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "hookjet.metadata" $self | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: hookjet-receiver}
  minReplicas: {{ $.Values.receiver.replicas }}
  maxReplicas: {{ .maxReplicas }}
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: {{ .cpuPercent }}}}
{{- end }}
{{- end }}
