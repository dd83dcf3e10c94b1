# Generated from charts/hookjet by make generate. DO NOT EDIT.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: hookjet-controller
  namespace: hookjet-system
  labels:
    app.kubernetes.io/name: hookjet
    app.kubernetes.io/component: controller
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: hookjet-receiver
  namespace: hookjet-system
  labels:
    app.kubernetes.io/name: hookjet
    app.kubernetes.io/component: receiver
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: hookjet-dispatcher
  namespace: hookjet-system
  labels:
    app.kubernetes.io/name: hookjet
    app.kubernetes.io/component: dispatcher
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hookjet-controller
rules:
- apiGroups:
  - ""
  resourceNames:
  - extension-apiserver-authentication
  resources:
  - configmaps
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - nodes
  - pods
  - services
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - create
  - delete
  - get
  - list
  - update
  - watch
- apiGroups:
  - authentication.k8s.io
  resources:
  - tokenreviews
  verbs:
  - create
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
- apiGroups:
  - discovery.k8s.io
  resourceNames:
  - kubernetes
  resources:
  - endpointslices
  verbs:
  - get
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - hookjet.dev
  resources:
  - webhookendpoints
  verbs:
  - list
  - watch
- apiGroups:
  - hookjet.dev
  resources:
  - webhookendpoints/status
  - webhooksubscriptions/status
  verbs:
  - update
- apiGroups:
  - hookjet.dev
  resources:
  - webhooksubscriptions
  verbs:
  - create
  - delete
  - list
  - watch
- apiGroups:
  - networking.k8s.io
  resources:
  - servicecidrs
  verbs:
  - list
  - watch
---
# Every authenticated user may find the management API and reach it through the API server.
# The management API checks the user's permissions itself.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hookjet-api
  annotations:
    hookjet.dev/namespace: "hookjet-system"
rules:
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [hookjet-api], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hookjet-controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hookjet-controller}
subjects:
  - {kind: ServiceAccount, name: hookjet-controller, namespace: hookjet-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hookjet-api
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hookjet-api}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hookjet-controller
  namespace: hookjet-system
rules:
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - list
  - watch
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
  - get
  - update
---
# These pods face the internet, so they may read only the Secrets that the controller writes for them.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hookjet-dispatcher
  namespace: hookjet-system
  labels:
    app.kubernetes.io/name: hookjet
    app.kubernetes.io/component: dispatcher
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list, watch]
    resourceNames:
      - hookjet-targets-0
      - hookjet-targets-1
      - hookjet-targets-2
      - hookjet-targets-3
      - hookjet-targets-4
      - hookjet-targets-5
      - hookjet-targets-6
      - hookjet-targets-7
      - hookjet-targets-8
      - hookjet-targets-9
      - hookjet-targets-10
      - hookjet-targets-11
      - hookjet-targets-12
      - hookjet-targets-13
      - hookjet-targets-14
      - hookjet-targets-15
      - hookjet-backfills-0
      - hookjet-backfills-1
      - hookjet-backfills-2
      - hookjet-backfills-3
      - hookjet-backfills-4
      - hookjet-backfills-5
      - hookjet-backfills-6
      - hookjet-backfills-7
      - hookjet-backfills-8
      - hookjet-backfills-9
      - hookjet-backfills-10
      - hookjet-backfills-11
      - hookjet-backfills-12
      - hookjet-backfills-13
      - hookjet-backfills-14
      - hookjet-backfills-15
      - hookjet-cluster-addresses
---
# These pods face the internet, so they may read only the Secrets that the controller writes for them.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hookjet-receiver
  namespace: hookjet-system
  labels:
    app.kubernetes.io/name: hookjet
    app.kubernetes.io/component: receiver
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list, watch]
    resourceNames:
      - hookjet-routes-0
      - hookjet-routes-1
      - hookjet-routes-2
      - hookjet-routes-3
      - hookjet-routes-4
      - hookjet-routes-5
      - hookjet-routes-6
      - hookjet-routes-7
      - hookjet-routes-8
      - hookjet-routes-9
      - hookjet-routes-10
      - hookjet-routes-11
      - hookjet-routes-12
      - hookjet-routes-13
      - hookjet-routes-14
      - hookjet-routes-15
      - hookjet-sealing-key
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hookjet-api
  namespace: hookjet-system
  labels:
    app.kubernetes.io/name: hookjet
    app.kubernetes.io/component: api
rules:
  - {apiGroups: [""], resources: [services/proxy], resourceNames: ["https:hookjet-api:443"], verbs: [get, create, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hookjet-controller
  namespace: hookjet-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hookjet-controller}
subjects:
  - {kind: ServiceAccount, name: hookjet-controller, namespace: hookjet-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hookjet-dispatcher
  namespace: hookjet-system
  labels:
    app.kubernetes.io/name: hookjet
    app.kubernetes.io/component: dispatcher
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hookjet-dispatcher}
subjects:
  - {kind: ServiceAccount, name: hookjet-dispatcher, namespace: hookjet-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hookjet-receiver
  namespace: hookjet-system
  labels:
    app.kubernetes.io/name: hookjet
    app.kubernetes.io/component: receiver
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hookjet-receiver}
subjects:
  - {kind: ServiceAccount, name: hookjet-receiver, namespace: hookjet-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hookjet-api
  namespace: hookjet-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hookjet-api}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
