# A comment that starts with "--" describes the value below it. `make generate` copies these comments
# into docs/reference/values.md.

image:
  # -- The repository of hookjet's image. The project does not publish an image. Build the image with `make image`,
  # and then push it to a registry or load it onto the nodes.
  repository: hookjet
  # -- The tag of hookjet's image. If it is empty, the chart's `appVersion` is used.
  tag: ""
  # -- The pull policy for hookjet's image.
  pullPolicy: IfNotPresent
# -- The Secrets with which the pods pull their images, such as `[{name: registry-login}]`.
imagePullSecrets: []

# -- The URL at which providers reach the receivers, such as `https://hooks.example.com`. It is the base of each endpoint's
# `status.url`. Its host is also the host of the HTTPRoute, the Ingress and the certificate. If it is empty, the address
# of the receivers' Service inside the cluster is used.
publicURL: ""

tls:
  # -- Where TLS is terminated. With `receiver`, the receivers terminate TLS themselves. With `proxy`, a proxy terminates TLS,
  # and only the addresses in `trustedProxies` may connect.
  mode: receiver
  # -- The TLS Secret that contains the receivers' certificate. If neither this value nor `tls.certManager.issuerName` is set,
  # the receivers use a self-signed certificate.
  secretName: ""
  certManager:
    # -- The cert-manager issuer of the receivers' certificate. It cannot be combined with `tls.secretName`.
    issuerName: ""
    # -- The kind of the issuer: `Issuer` or `ClusterIssuer`.
    issuerKind: ClusterIssuer
  # -- Accept requests that a trusted proxy received as plain HTTP. Set this value if TLS is terminated before the proxy,
  # for example at a cloud load balancer.
  endsBeforeProxy: false

# -- The CIDRs of your proxies. The receivers trust the headers `X-Forwarded-For` and `X-Forwarded-Proto` only from these addresses.
trustedProxies: []

service:
  # -- The type of the receivers' Service: `ClusterIP`, `NodePort` or `LoadBalancer`.
  type: ClusterIP
  # -- Annotations for the receivers' Service.
  annotations: {}

httpRoute:
  # -- Create a Gateway API HTTPRoute for the receivers. This requires `tls.mode: proxy`, `publicURL` and `httpRoute.parentRefs`.
  enabled: false
  # -- The Gateways to which the HTTPRoute is attached.
  parentRefs: []

ingress:
  # -- Create an Ingress for the receivers. This requires `publicURL` and `trustedProxies`.
  enabled: false
  # -- The class of the Ingress.
  className: ""
  # -- The TLS Secret that contains the certificate of the Ingress.
  tlsSecretName: ""
  # -- Annotations for the Ingress. The chart already sets the ingress-nginx annotations for the body size limit and
  # for the backend protocol.
  annotations: {}

nats:
  # -- Install NATS together with hookjet. The bundled servers use TLS and authentication, and they sync every write to disk.
  bundled: true
  # -- The number of bundled NATS servers: 3 or 5, or 1 on a laptop. After the installation, the only allowed change is from 3 to 5.
  replicas: 3
  image:
    # -- The repository of the NATS image.
    repository: nats
    # -- The tag of the NATS image.
    tag: 2.15.3
    # -- The pull policy for the NATS image.
    pullPolicy: IfNotPresent
  storage:
    # -- The size of each NATS server's volume. Streams can reserve up to 15/16 of the volume.
    size: 64Gi
    # -- The storage class of the volumes. If it is empty, the cluster's default class is used.
    className: ""
  # -- The resource requests and limits of each NATS server.
  resources:
    requests: {cpu: 200m, memory: 512Mi}
    limits: {memory: 2Gi}
  # -- The node selector of the NATS pods.
  nodeSelector: {}
  # -- The tolerations of the NATS pods.
  tolerations: []
  # -- Annotations for the NATS pods.
  podAnnotations: {}
  # -- The priority class of the NATS pods.
  priorityClassName: ""

  # -- The URLs of your own NATS servers, separated by commas. The URLs must not contain credentials.
  # This value, `nats.authSecret`, `nats.caSecret` and `nats.domain` require `nats.bundled: false`.
  url: ""
  # -- The Secret that contains the credentials for your own NATS servers. It has the key `creds`, `nkey` or `token`,
  # or the keys `user` and `password`. For mTLS, it has the keys `tls.crt` and `tls.key`.
  authSecret: ""
  # -- The Secret that contains the CA certificate of your own NATS servers, under the key `ca.crt`.
  caSecret: ""
  # -- The JetStream domain of your own NATS servers, if they have a domain.
  domain: ""

streams:
  # -- The number of replicas of each stream. With 0, hookjet uses 3 replicas, or 1 replica on a single bundled server.
  replicas: 0
  # -- How long events are kept. The minimum is 2m.
  maxAge: 168h
  # -- The size limit of a namespace's events. Its dead letters and its large bodies each have the same limit. If it is
  # empty, the limit is a quarter of `nats.storage.size`, or 512Mi on your own NATS.
  maxBytes: ""
  # -- The space that a namespace's events can always have. The space above it comes from a pool that all namespaces share.
  # If it is empty, the guarantee is `streams.maxBytes` if you have set that, and otherwise 64Mi.
  guaranteedBytes: ""
  # -- The maximum sum of the size limits of one namespace's named streams.
  quota: 4Gi
  # -- The size limit of a namespace's quarantine, which its endpoints share equally. With 0Mi, the limit is 256Mi, or half of
  # the limit of its events if that is less.
  quarantineBytes: 0Mi

# -- How long hookjet remembers event ids, from 1m to 960h.
dedupeTTL: 168h

# -- The subjects below which endpoints may publish. `{namespace}` stands for the endpoint's namespace.
# Use `["webhooks.{namespace}"]` to prevent teams from claiming each other's subjects.
subjectPrefixes: [webhooks, "{namespace}"]

# -- Named lists of CIDRs that endpoints can use in `allowedSources`, such as `{office: [192.0.2.0/24]}`.
sourceLists: {}

egress:
  # -- Additional CIDRs to which HTTP subscriptions may post. Without this value, a subscription can post only to the Services
  # of its own namespace, and to public addresses over HTTPS. Every namespace can reach the listed CIDRs, even if they contain
  # the cluster's pods or nodes, so do not include the addresses of pods or nodes.
  allowedCIDRs: []
  # -- CIDRs to which HTTP subscriptions must not post, even if the addresses are public or allowed. You do not need to list
  # the cluster's own nodes and pods, because hookjet already denies them.
  deniedCIDRs: []

# -- Different settings for individual namespaces, such as `{payments: {maxBytes: 8Gi, maxAge: 720h}}`. Each namespace can
# override `subjectPrefixes`, and the values `replicas`, `maxAge`, `maxBytes`, `guaranteedBytes`, `quota` and
# `quarantineBytes` from `streams`.
namespaces: {}

receiver:
  # -- The number of receivers. With autoscaling, this is the minimum number.
  replicas: 2
  # -- The memory in which each receiver remembers event ids. Each id takes 16 bytes.
  ledgerMemory: 256Mi
  # -- The memory in which each receiver reads request bodies that are larger than 64Ki. The minimum is 64Mi.
  bodyMemory: 112Mi
  # -- The disk space in which each receiver keeps authentic events while NATS cannot store them. The spool is an `emptyDir`
  # volume, so it survives a restart of the container, but not the deletion of the pod. With 0Mi, there is no spool.
  spoolSize: 1Gi
  autoscaling:
    # -- Scale the receivers with a HorizontalPodAutoscaler.
    enabled: false
    # -- The maximum number of receivers.
    maxReplicas: 10
    # -- The target for the average CPU use, as a percentage of the CPU request.
    cpuPercent: 70
  # -- The resource requests and limits of each receiver. The memory limit must be at least `receiver.ledgerMemory`
  # plus `receiver.bodyMemory` plus 144Mi.
  resources:
    requests: {cpu: 200m, memory: 128Mi}
    limits: {memory: 1Gi}
  # -- The node selector of the receiver pods.
  nodeSelector: {}
  # -- The tolerations of the receiver pods.
  tolerations: []
  # -- Annotations for the receiver pods.
  podAnnotations: {}
  # -- The priority class of the receiver pods.
  priorityClassName: ""

dispatcher:
  # -- The number of dispatchers.
  replicas: 2
  # -- The resource requests and limits of each dispatcher.
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 512Mi}
  # -- The node selector of the dispatcher pods.
  nodeSelector: {}
  # -- The tolerations of the dispatcher pods.
  tolerations: []
  # -- Annotations for the dispatcher pods.
  podAnnotations: {}
  # -- The priority class of the dispatcher pods.
  priorityClassName: ""

controller:
  # -- The number of controller pods. Only one pod is the leader at a time. Receivers and applications continue to work
  # while no controller runs.
  replicas: 1
  # -- The resource requests and limits of each controller pod.
  resources:
    requests: {cpu: 50m, memory: 96Mi}
    limits: {memory: 512Mi}
  # -- The node selector of the controller pods.
  nodeSelector: {}
  # -- The tolerations of the controller pods.
  tolerations: []
  # -- Annotations for the controller pods.
  podAnnotations: {}
  # -- The priority class of the controller pods.
  priorityClassName: ""

crds:
  # -- Install the CRDs. They are upgraded together with the chart, and they are kept when you uninstall the chart.
  install: true

networkPolicy:
  # -- Create NetworkPolicies that restrict incoming traffic to hookjet's pods.
  enabled: true
  # -- The NetworkPolicy peers that may read the metrics. The metrics contain the names of every namespace's endpoints.
  metricsFrom:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}

monitoring:
  # -- Create a ServiceMonitor. This requires the Prometheus Operator.
  serviceMonitor: false
  # -- Create a PrometheusRule with hookjet's alerts. This requires the Prometheus Operator.
  alerts: false
  # -- Create a ConfigMap with a dashboard for Grafana's dashboard sidecar.
  dashboard: false
  # -- The labels by which your Prometheus selects these monitoring objects.
  labels: {}

tracing:
  # -- The URL of an OTLP/HTTP collector, such as `http://collector.monitoring:4318`. If it is empty, tracing is off.
  endpoint: ""
  # -- The fraction of traces to sample, from 0 to 1.
  sampleRatio: 1

# -- The log level of hookjet's pods: `debug`, `info`, `warn` or `error`.
logLevel: info
