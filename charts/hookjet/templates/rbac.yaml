{{- range $component := list "controller" "receiver" "dispatcher" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "hookjet.metadata" (list $ $component) | nindent 2 }}
{{- end }}
{{ .Files.Get "files/role.yaml" | replace "hookjet-system" .Release.Namespace }}
{{- range $kind := list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: hookjet-controller
  {{- if eq $kind "Role" }}
  namespace: {{ $.Release.Namespace }}
  {{- end }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: hookjet-controller}
subjects:
  - {kind: ServiceAccount, name: hookjet-controller, namespace: {{ $.Release.Namespace }}}
{{- end }}
{{- range $component, $shards := dict "receiver" "routes" "dispatcher" "targets" }}
---
# These pods face the internet, so they may read only the Secrets that the controller writes for them.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "hookjet.metadata" (list $ $component) | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list, watch]
    resourceNames:
      {{- range until 16 }}
      - hookjet-{{ $shards }}-{{ . }}
      {{- end }}
      {{- if eq $component "dispatcher" }}
      {{- range until 16 }}
      - hookjet-backfills-{{ . }}
      {{- end }}
      - hookjet-cluster-addresses
      {{- else }}
      - hookjet-sealing-key
      {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "hookjet.metadata" (list $ $component) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hookjet-{{ $component }}}
subjects:
  - {kind: ServiceAccount, name: hookjet-{{ $component }}, namespace: {{ $.Release.Namespace }}}
{{- end }}
---
# Every authenticated user may find the management API and reach it through the API server.
# The management API checks the user's permissions itself.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hookjet-api
  annotations:
    hookjet.dev/namespace: {{ .Release.Namespace | quote }}
rules:
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [hookjet-api], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "hookjet.metadata" (list . "api") | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [services/proxy], resourceNames: ["https:hookjet-api:443"], verbs: [get, create, delete]}
{{- range $kind := list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: hookjet-api
  {{- if eq $kind "Role" }}
  namespace: {{ $.Release.Namespace }}
  {{- end }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: hookjet-api}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
{{- end }}
