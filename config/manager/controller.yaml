# Generated from charts/hookjet by make generate. DO NOT EDIT.
---
apiVersion: v1
kind: Service
metadata:
  name: hookjet-api
  namespace: hookjet-system
  labels:
    app.kubernetes.io/name: hookjet
    app.kubernetes.io/component: api
spec:
  selector:
    app.kubernetes.io/name: hookjet
    app.kubernetes.io/component: controller
  ports:
    - {name: https, port: 443, targetPort: api}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hookjet-controller
  namespace: hookjet-system
  labels:
    app.kubernetes.io/name: hookjet
    app.kubernetes.io/component: controller
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: hookjet
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: hookjet
        app.kubernetes.io/component: controller
    spec:
      serviceAccountName: hookjet-controller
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
              app.kubernetes.io/component: controller
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: hookjet
              app.kubernetes.io/component: controller
      containers:
        - name: controller
          image: "hookjet:dev"
          imagePullPolicy: IfNotPresent
          resources: {"limits":{"memory":"512Mi"},"requests":{"cpu":"50m","memory":"96Mi"}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          args:
            - controller
            - "--nats-url=tls://hookjet-nats.hookjet-system.svc:4222"
            - --log-level=info
            - "--public-url=https://hookjet-receiver.hookjet-system.svc"
            - "--subject-prefixes=webhooks,{namespace}"
            - --dedupe-ttl=168h
            - --replicas=3
            - --stream-max-age=168h
            - --volume-bytes=64Gi
            - --namespace-quota=4Gi
            - --quarantine-bytes=0Mi
            - --bundled-nats
            - --self-signed-certificate
          env:
            - {name: GOMEMLIMIT, value: "483183820"}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: admin, containerPort: 8081}
            - {name: api, containerPort: 8443}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 1
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
            failureThreshold: 6
