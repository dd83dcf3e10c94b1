# Generated from charts/hookjet by make generate. DO NOT EDIT.
---
apiVersion: v1
kind: Service
metadata:
  name: hookjet-receiver
  namespace: hookjet-system
  labels:
    app.kubernetes.io/name: hookjet
    app.kubernetes.io/component: receiver
spec:
  type: ClusterIP
  selector:
    app.kubernetes.io/name: hookjet
    app.kubernetes.io/component: receiver
  ports:
    - {name: https, port: 443, targetPort: webhooks}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hookjet-receiver
  namespace: hookjet-system
  labels:
    app.kubernetes.io/name: hookjet
    app.kubernetes.io/component: receiver
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: hookjet
      app.kubernetes.io/component: receiver
  template:
    metadata:
      labels:
        app.kubernetes.io/name: hookjet
        app.kubernetes.io/component: receiver
    spec:
      serviceAccountName: hookjet-receiver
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
              app.kubernetes.io/component: receiver
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: hookjet
              app.kubernetes.io/component: receiver
      # A stopping receiver accepts requests for 5 s, until the load balancers have removed it. Its last request can take 35 s.
      # It then tries for 3 s to empty its spool.
      terminationGracePeriodSeconds: 45
      containers:
        - name: receiver
          image: "hookjet:dev"
          imagePullPolicy: IfNotPresent
          resources: {"limits":{"memory":"1Gi"},"requests":{"cpu":"200m","memory":"128Mi"}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          args:
            - receiver
            - "--nats-url=tls://hookjet-nats.hookjet-system.svc:4222"
            - --log-level=info
            - --nats-auth=/etc/hookjet/nats-auth
            - --nats-ca=/etc/hookjet/nats-ca/ca.crt
            - --ledger-memory=256Mi
            - --body-memory=112Mi
            - --spool-dir=/var/spool/hookjet
            - --spool-size=1Gi
            - --tls-cert=/etc/hookjet/tls/tls.crt
            - --tls-key=/etc/hookjet/tls/tls.key
          env:
            - {name: GOMEMLIMIT, value: "966367641"}
          ports:
            - {name: webhooks, containerPort: 8443}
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
            - {name: spool, mountPath: /var/spool/hookjet}
            - {name: nats-auth, mountPath: /etc/hookjet/nats-auth, readOnly: true}
            - {name: nats-ca, mountPath: /etc/hookjet/nats-ca, readOnly: true}
            - {name: tls, mountPath: /etc/hookjet/tls, readOnly: true}
      volumes:
        # The receiver limits the size itself. With a sizeLimit, the kubelet could evict the pod, which would delete the spool.
        - {name: spool, emptyDir: {}}
        - name: nats-auth
          secret:
            secretName: "hookjet-nats-receiver"
        - name: nats-ca
          secret:
            secretName: "hookjet-nats-server"
            items: [{key: ca.crt, path: ca.crt}]
        - name: tls
          secret:
            secretName: "hookjet-receiver-tls"
