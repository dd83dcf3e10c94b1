# Generated from charts/hookjet by make generate. DO NOT EDIT.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hookjet-dispatcher
  namespace: hookjet-system
  labels:
    app.kubernetes.io/name: hookjet
    app.kubernetes.io/component: dispatcher
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: hookjet
      app.kubernetes.io/component: dispatcher
  template:
    metadata:
      labels:
        app.kubernetes.io/name: hookjet
        app.kubernetes.io/component: dispatcher
    spec:
      serviceAccountName: hookjet-dispatcher
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: hookjet
              app.kubernetes.io/component: dispatcher
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: hookjet
              app.kubernetes.io/component: dispatcher
      containers:
        - name: dispatcher
          image: "hookjet:dev"
          imagePullPolicy: IfNotPresent
          resources: {"limits":{"memory":"512Mi"},"requests":{"cpu":"50m","memory":"64Mi"}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          args:
            - dispatcher
            - "--nats-url=tls://hookjet-nats.hookjet-system.svc:4222"
            - --log-level=info
            - --nats-auth=/etc/hookjet/nats-auth
            - --nats-ca=/etc/hookjet/nats-ca/ca.crt
          env:
            - {name: GOMEMLIMIT, value: "483183820"}
          ports:
            - {name: admin, containerPort: 8081}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 1
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            - {name: nats-auth, mountPath: /etc/hookjet/nats-auth, readOnly: true}
            - {name: nats-ca, mountPath: /etc/hookjet/nats-ca, readOnly: true}
      volumes:
        - name: nats-auth
          secret:
            secretName: "hookjet-nats-dispatcher"
        - name: nats-ca
          secret:
            secretName: "hookjet-nats-server"
            items: [{key: ca.crt, path: ca.crt}]
