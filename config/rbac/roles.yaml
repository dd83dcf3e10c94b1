# Generated from charts/hookjet by make generate. DO NOT EDIT.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hookjet-viewer
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - {apiGroups: [hookjet.dev], resources: [webhookendpoints, webhooksubscriptions, webhookevents], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hookjet-operator
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - {apiGroups: [hookjet.dev], resources: [webhookendpoints, webhooksubscriptions, webhookevents], verbs: [get, list, watch]}
  - {apiGroups: [hookjet.dev], resources: [webhookevents/payload], verbs: [get]}
  - {apiGroups: [hookjet.dev], resources: [webhookevents/replay, webhookevents/purge], verbs: [create]}
  - {apiGroups: [hookjet.dev], resources: [webhookevents], verbs: [delete]}
  - {apiGroups: [hookjet.dev], resources: [webhooksubscriptions], verbs: [create, update, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hookjet-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - {apiGroups: [hookjet.dev], resources: [webhookendpoints, webhooksubscriptions], verbs: [create, update, patch, delete, deletecollection]}
---
# An erasure also removes other namespaces' dead letters, so the role edit does not include this role.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hookjet-eraser
  labels:
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - {apiGroups: [hookjet.dev], resources: [webhookevents/erase], verbs: [create]}
---
# This role is for administrators. It is not aggregated, and it works only through a ClusterRoleBinding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hookjet-admin
rules:
  - {apiGroups: [hookjet.dev], resources: [webhookclaims, webhookstreams], verbs: [list, delete]}
  - {apiGroups: [hookjet.dev], resources: [webhookcredentials], verbs: [update]}
