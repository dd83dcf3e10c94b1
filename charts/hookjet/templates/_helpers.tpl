{{/* hookjet.labels renders the labels of a component. Its argument is the component's name. */}}
{{- define "hookjet.labels" -}}
app.kubernetes.io/name: hookjet
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* hookjet.metadata renders the name, namespace and labels of a component's object. Its argument is (list $ component). */}}
{{- define "hookjet.metadata" -}}
name: hookjet-{{ index . 1 }}
namespace: {{ (first .).Release.Namespace }}
labels:
  {{- include "hookjet.labels" (index . 1) | nindent 2 }}
{{- end }}

{{/* hookjet.pod renders the fields that every pod spec has. Its argument is (list $ component). */}}
{{- define "hookjet.pod" -}}
{{- $component := index . 1 -}}
{{- $values := index (first .).Values $component -}}
serviceAccountName: hookjet-{{ $component }}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
topologySpreadConstraints:
  {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  - maxSkew: 1
    topologyKey: {{ . }}
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "hookjet.labels" $component | nindent 8 }}
  {{- end }}
{{- with (first .).Values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- range $field := list "nodeSelector" "tolerations" "priorityClassName" }}
{{- with index $values $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{/* hookjet.workload renders the selector and the pod metadata of a workload. Its argument is (list $ component). */}}
{{- define "hookjet.workload" -}}
selector:
  matchLabels:
    {{- include "hookjet.labels" (index . 1) | nindent 4 }}
template:
  metadata:
    labels:
      {{- include "hookjet.labels" (index . 1) | nindent 6 }}
    {{- with (index (first .).Values (index . 1)).podAnnotations }}
    annotations: {{ toJson . }}
    {{- end }}
{{- end }}

{{- define "hookjet.restricted" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* hookjet.memoryLimit sets GOMEMLIMIT, so that Go collects garbage before the memory limit is reached. Its argument is a container's resources. */}}
{{- define "hookjet.memoryLimit" -}}
{{- with (.limits | default dict).memory -}}
- {name: GOMEMLIMIT, value: "{{ div (mul (include "hookjet.bytes" .) 9) 10 }}"}
{{- end }}
{{- end }}

{{- define "hookjet.bytes" -}}
{{- $units := dict "" 1 "k" 1000 "M" 1000000 "G" 1000000000 "T" 1000000000000 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 -}}
{{- $text := toString . -}}
{{- mulf (regexFind "^[0-9.]+" $text) (get $units (regexFind "[A-Za-z]*$" $text)) | int64 -}}
{{- end }}

{{- define "hookjet.seconds" -}}
{{- dateModify . (toDate "2006-01-02Z07" "1970-01-01Z") | unixEpoch -}}
{{- end }}

{{/* hookjet.container renders the fields that every container with hookjet's image has. Its argument is (list $ component). */}}
{{- define "hookjet.container" -}}
{{- $ := first . -}}
image: {{ printf "%s:%s" $.Values.image.repository ($.Values.image.tag | default $.Chart.AppVersion | toString) | quote }}
imagePullPolicy: {{ $.Values.image.pullPolicy }}
resources: {{ toJson (index $.Values (index . 1)).resources }}
{{ include "hookjet.restricted" . }}
{{- end }}

{{- define "hookjet.probes" -}}
readinessProbe:
  httpGet: {path: /readyz, port: admin}
  {{- /* Three probes must fail within the 5 s for which a stopping receiver still accepts requests. */}}
  periodSeconds: 1
  timeoutSeconds: 3
livenessProbe:
  httpGet: {path: /healthz, port: admin}
  timeoutSeconds: 5
  failureThreshold: 6
{{- end }}

{{- define "hookjet.publicURL" -}}
{{- .Values.publicURL | default (printf "%s://hookjet-receiver.%s.svc" (ternary "http" "https" (eq .Values.tls.mode "proxy")) .Release.Namespace) -}}
{{- end }}

{{- define "hookjet.publicHost" -}}
{{- (urlParse (include "hookjet.publicURL" .)).hostname -}}
{{- end }}

{{- define "hookjet.servicePort" -}}
{{- ternary 80 443 (eq .Values.tls.mode "proxy") -}}
{{- end }}

{{- define "hookjet.streamReplicas" -}}
{{- .Values.streams.replicas | default (ternary 1 3 (and .Values.nats.bundled (eq (int .Values.nats.replicas) 1))) -}}
{{- end }}

{{/* The argument of the next four templates is (list $ component). The controller mounts no Secret for the bundled NATS, because it has the root key. */}}
{{- define "hookjet.natsSecrets" -}}
{{- $nats := (first .).Values.nats -}}
{{- if not $nats.bundled -}}
{{- dict "auth" $nats.authSecret "ca" $nats.caSecret | toJson -}}
{{- else if ne (index . 1) "controller" -}}
{{- dict "auth" (print "hookjet-nats-" (index . 1)) "ca" "hookjet-nats-server" | toJson -}}
{{- else -}}
{}
{{- end }}
{{- end }}

{{- define "hookjet.natsArgs" -}}
{{- $ := first . -}}
{{- $secrets := include "hookjet.natsSecrets" . | fromJson -}}
- {{ print "--nats-url=" ($.Values.nats.url | default (printf "tls://hookjet-nats.%s.svc:4222" $.Release.Namespace)) | quote }}
- --log-level={{ $.Values.logLevel }}
{{- if $secrets.auth }}
- --nats-auth=/etc/hookjet/nats-auth
{{- end }}
{{- if $secrets.ca }}
- --nats-ca=/etc/hookjet/nats-ca/ca.crt
{{- end }}
{{- with $.Values.nats.domain }}
- --nats-domain={{ . }}
{{- end }}
{{- end }}

{{- define "hookjet.natsMounts" -}}
{{- range $kind, $name := include "hookjet.natsSecrets" . | fromJson }}
{{- if $name }}
- {name: nats-{{ $kind }}, mountPath: /etc/hookjet/nats-{{ $kind }}, readOnly: true}
{{- end }}
{{- end }}
{{- end }}

{{- define "hookjet.natsVolumes" -}}
{{- range $kind, $name := include "hookjet.natsSecrets" . | fromJson }}
{{- if $name }}
- name: nats-{{ $kind }}
  secret:
    secretName: {{ $name | quote }}
    {{- if eq $kind "ca" }}
    items: [{key: ca.crt, path: ca.crt}]
    {{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* hookjet.controllerArgs renders the flags that the controller and doctor share. */}}
{{- define "hookjet.controllerArgs" -}}
{{ include "hookjet.natsArgs" (list . "controller") }}
- {{ print "--public-url=" (include "hookjet.publicURL" .) | quote }}
- {{ print "--subject-prefixes=" (join "," .Values.subjectPrefixes) | quote }}
- --dedupe-ttl={{ .Values.dedupeTTL }}
- --replicas={{ include "hookjet.streamReplicas" . }}
- --stream-max-age={{ .Values.streams.maxAge }}
{{- with .Values.streams.maxBytes }}
- --stream-max-bytes={{ . }}
{{- end }}
{{- with .Values.streams.guaranteedBytes }}
- --stream-guaranteed-bytes={{ . }}
{{- end }}
{{- if .Values.nats.bundled }}
- --volume-bytes={{ .Values.nats.storage.size }}
{{- end }}
- --namespace-quota={{ .Values.streams.quota }}
{{- with .Values.streams.quarantineBytes }}
- --quarantine-bytes={{ . }}
{{- end }}
{{- with .Values.egress.allowedCIDRs }}
- --egress-allow={{ join "," . }}
{{- end }}
{{- with .Values.egress.deniedCIDRs }}
- --egress-deny={{ join "," . }}
{{- end }}
{{- with .Values.sourceLists }}
- {{ print "--source-lists=" (toJson .) | quote }}
{{- end }}
{{- with .Values.namespaces }}
- {{ print "--namespaces=" (toJson .) | quote }}
{{- end }}
{{- if .Values.nats.bundled }}
- --bundled-nats
{{- end }}
{{- if and (eq .Values.tls.mode "receiver") (not .Values.tls.secretName) (not .Values.tls.certManager.issuerName) }}
- --self-signed-certificate
{{- end }}
{{- end }}
