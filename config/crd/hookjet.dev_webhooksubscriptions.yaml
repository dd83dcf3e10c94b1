---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: webhooksubscriptions.hookjet.dev
spec:
  group: hookjet.dev
  names:
    categories:
    - hookjet
    kind: WebhookSubscription
    listKind: WebhookSubscriptionList
    plural: webhooksubscriptions
    shortNames:
    - whs
    singular: webhooksubscription
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.endpointRef.name
      name: Endpoint
      type: string
    - jsonPath: .status.pending
      name: Pending
      type: integer
    - jsonPath: .status.deadLetters
      name: Dead
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.stream
      name: Stream
      priority: 1
      type: string
    - jsonPath: .status.consumer
      name: Consumer
      priority: 1
      type: string
    - jsonPath: .spec.http.url
      name: URL
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          WebhookSubscription delivers the events of an endpoint to an application, either through the durable NATS
          consumer `<namespace>_<name>` or over HTTP. Events that the application cannot process go to the namespace's
          dead-letter stream. If you delete a subscription and apply it again within 24 hours, it continues from its
          previous position. Otherwise, its pending events become dead letters.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec describes which events the application gets, and how
              they are retried.
            properties:
              endpointRef:
                description: EndpointRef names the WebhookEndpoint whose events the
                  subscription gets. The field cannot be changed.
                properties:
                  name:
                    description: Name is the name of the endpoint.
                    maxLength: 63
                    type: string
                    x-kubernetes-validations:
                    - message: must be one name that contains only lower-case letters,
                        digits and '-'
                      rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                  namespace:
                    description: |-
                      Namespace is the namespace of the endpoint. The default is the subscription's namespace. An endpoint in another
                      namespace must list the subscription's namespace in `allowedSubscriberNamespaces`.
                    maxLength: 63
                    type: string
                    x-kubernetes-validations:
                    - message: must be one name that contains only lower-case letters,
                        digits and '-'
                      rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: 'cannot be changed: create another subscription'
                  rule: self == oldSelf
              eventTypes:
                description: |-
                  EventTypes lists the types of event to deliver, as the provider spells them or as in the header `ce-type`. An
                  entry also matches every type below it, so `invoice` matches `invoice.paid`. The wildcard `*` matches any single
                  token. By default, all types are delivered. A change applies only to events that the consumer has not passed
                  yet.
                items:
                  description: EventType is a pattern that selects events by their
                    type, such as `invoice.paid`, `orders/create` or `*.paid`.
                  maxLength: 200
                  type: string
                  x-kubernetes-validations:
                  - message: must be one event type, such as invoice.paid or orders/create;
                      '*' must be a whole token, and a type also matches the types
                      below it
                    rule: self.matches('^([^./:*>,[:cntrl:]]+|[*])([./:]+([^./:*>,[:cntrl:]]+|[*]))*$')
                      && self == self.trim() && !(self.contains(' ') && self.contains('.'))
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              http:
                description: |-
                  HTTP configures a dispatcher to post the events to a URL. Without this field, the application pulls the events
                  from NATS.
                properties:
                  caSecretRef:
                    description: |-
                      CASecretRef names the PEM certificates that the dispatcher trusts, instead of the public certificate
                      authorities.
                    properties:
                      key:
                        description: |-
                          Key is the key in the Secret that contains the value. Store a signing secret exactly as the provider shows it. A
                          signing secret can have at most 4096 bytes, and a trailing line break is ignored.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: 'must be a Secret''s key: letters, digits, ''-'',
                            ''_'' and ''.'''
                          rule: self.matches('^[-._a-zA-Z0-9]+$')
                      name:
                        description: Name is the name of the Secret.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: must be the name of a Secret in the same namespace
                          rule: self.matches('^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')
                      optional:
                        description: |-
                          Optional allows the Secret or its key to be missing or empty. For example, the previous secret is missing
                          between rotations. At least one signing secret must always be present.
                        type: boolean
                    required:
                    - key
                    - name
                    type: object
                  clientCertSecretRef:
                    description: |-
                      ClientCertSecretRef names the client certificate for mutual TLS. The Secret must have the keys `tls.crt` and
                      `tls.key`, as a Secret of the type `kubernetes.io/tls` does, and the label `hookjet.dev/use: sign`.
                    properties:
                      name:
                        description: Name is the name of the Secret.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: must be the name of a Secret in the same namespace
                          rule: self.matches('^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')
                    required:
                    - name
                    type: object
                  discardStale:
                    description: |-
                      DiscardStale skips an event if a newer event with the same `ce-type` and `ce-subject` has already been
                      delivered. Events are compared by `ce-sequence` if both events have it, and by `ce-time` otherwise. If these
                      values are equal, the event that arrived later is newer. A skipped event is counted and acknowledged. A replay is
                      never skipped.
                    type: boolean
                  filter:
                    description: |-
                      Filter selects the events to deliver, for example `body.livemode`. If it is false for an event, the event is
                      counted and acknowledged without a request. If it fails, the event is delivered. In a subscription, `headers`
                      contains the request headers that were stored with the event and the event's attributes, such as `ce-type`, and
                      `query` is not available.
                    maxLength: 2048
                    minLength: 1
                    type: string
                  headers:
                    description: |-
                      Headers lists headers to add to each request. If a value comes from a Secret, hookjet does not record the bodies
                      of the target's responses, because they could repeat the value.
                    items:
                      description: HTTPHeader is a header that hookjet adds to each
                        request.
                      properties:
                        name:
                          description: |-
                            Name is the name of the header. You cannot set a header that hookjet uses for the event or its signature, or a
                            header that controls the connection, such as `Host` or `Content-Length`.
                          maxLength: 128
                          type: string
                          x-kubernetes-validations:
                          - message: 'must be a header''s name without the colon:
                              letters, digits, ''-'', ''_'' and ''.'''
                            rule: self.matches('^[-A-Za-z0-9_.]+$')
                          - message: 'is reserved for the event and its signature:
                              choose another name'
                            rule: '!self.matches(''(?i)^((webhook|ce|hookjet|http)[-_].*|x[-_]webhook[-_](signature|timestamp|retry[-_]count)|traceparent)$'')'
                          - message: 'describes the body or the connection, so only
                              hookjet can set it: remove this header'
                            rule: '!self.matches(''(?i)^(content[-_](length|type|encoding)|transfer[-_]encoding|(proxy-)?connection|keep-alive|upgrade|expect|te|trailer)$'')'
                          - message: 'cannot be set, because the URL decides the host:
                              set X-Forwarded-Host if the application needs its public
                              name'
                            rule: '!self.matches(''(?i)^host$'')'
                        secretRef:
                          description: |-
                            SecretRef names the whole value of the header, including a prefix such as `Bearer`. The Secret must have the
                            label `hookjet.dev/use: header`. The value can have at most 8192 bytes, and white space around it is ignored. If
                            the reference is optional and the value is missing, the header is left out.
                          properties:
                            key:
                              description: |-
                                Key is the key in the Secret that contains the value. Store a signing secret exactly as the provider shows it. A
                                signing secret can have at most 4096 bytes, and a trailing line break is ignored.
                              maxLength: 253
                              type: string
                              x-kubernetes-validations:
                              - message: 'must be a Secret''s key: letters, digits,
                                  ''-'', ''_'' and ''.'''
                                rule: self.matches('^[-._a-zA-Z0-9]+$')
                            name:
                              description: Name is the name of the Secret.
                              maxLength: 253
                              type: string
                              x-kubernetes-validations:
                              - message: must be the name of a Secret in the same
                                  namespace
                                rule: self.matches('^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')
                            optional:
                              description: |-
                                Optional allows the Secret or its key to be missing or empty. For example, the previous secret is missing
                                between rotations. At least one signing secret must always be present.
                              type: boolean
                          required:
                          - key
                          - name
                          type: object
                        value:
                          description: Value is the value of the header. Use `secretRef`
                            for a credential.
                          maxLength: 4096
                          minLength: 1
                          type: string
                          x-kubernetes-validations:
                          - message: 'must be one line with no control characters:
                              in YAML, write >- or quotes instead of |'
                            rule: '!self.matches(''[[:cntrl:]]'')'
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: must have either value or secretRef
                        rule: has(self.value) != has(self.secretRef)
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                    x-kubernetes-validations:
                    - message: 'must name each header once, in any letter case: join
                        several values with commas'
                      rule: self.all(a, self.exists_one(b, a.name.lowerAscii() ==
                        b.name.lowerAscii()))
                  maxInFlight:
                    description: MaxInFlight is the maximum number of concurrent requests,
                      counted across all dispatchers. The default is 16.
                    format: int32
                    maximum: 256
                    minimum: 1
                    type: integer
                  ordering:
                    description: |-
                      Ordering delivers the events of each key one at a time and in order. With `ordering: {}`, the key is the
                      event's `ce-subject`.
                    properties:
                      key:
                        description: |-
                          Key returns the key of an event as a string or a number, for example `body.data.object.customer`. The default is
                          the event's `ce-subject`. An event is not ordered if its key is empty or null, or if the expression fails.
                        maxLength: 2048
                        minLength: 1
                        type: string
                    type: object
                  rateLimit:
                    description: RateLimit limits the rate of requests, counted across
                      all dispatchers. Retries count too.
                    properties:
                      burst:
                        description: Burst is the number of requests that are allowed
                          at once. The default is the value of `perSecond`, rounded
                          up.
                        format: int32
                        minimum: 1
                        type: integer
                      perSecond:
                        description: |-
                          PerSecond is the sustained number of requests per second. It can be a fraction, down to 0.0001. For example, 0.1
                          is one request in 10 seconds.
                        type: number
                        x-kubernetes-validations:
                        - message: must be a number from 0.0001 to 2147483647
                          rule: self >= 0.0001 && self <= 2147483647.0
                    required:
                    - perSecond
                    type: object
                  retryOn:
                    description: |-
                      RetryOn lists more statuses after which the event is retried on the schedule, and not dead-lettered. The
                      statuses 408, 429 and 5xx are always retried.
                    items:
                      format: int32
                      maximum: 599
                      minimum: 300
                      type: integer
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  signAs:
                    description: |-
                      SignAs is the form of the requests. With `StandardWebhooks`, the default, all providers' events are signed in the
                      same way. With `Provider`, a request has the headers, the body and the signature that the endpoint's provider
                      would send, so an existing handler can verify it with the provider's library. `Provider` needs
                      `signingSecretRefs`, and does not work for a provider that signs with a private key.
                    enum:
                    - StandardWebhooks
                    - Provider
                    type: string
                  signedURL:
                    description: |-
                      SignedURL is the URL that the signature covers, if `signAs` is `Provider` and the provider signs the URL. The
                      default is `url`. Set it if the application verifies requests against a fixed URL, such as its public URL.
                    maxLength: 2048
                    type: string
                    x-kubernetes-validations:
                    - message: must be an http or https URL with no user and no fragment
                      rule: self.matches('^https?://[^/?#@ ]+([/?][^# ]*)?$') && isURL(self)
                  signingSecretRefs:
                    description: |-
                      SigningSecretRefs lists the secrets with which requests are signed. Each secret adds one signature. A secret
                      consists of `whsec_` followed by base64, and its Secret must have the label `hookjet.dev/use: sign`. By default,
                      hookjet generates a secret under the key `current` in the Secret `<name>-signing`. If you add the key `previous`
                      to that Secret, hookjet signs with both keys.

                      With `signAs: Provider`, a secret has the provider's own form. If the provider sends only one signature, the
                      first secret makes it. If the provider sends the secret itself, the label must be `hookjet.dev/use: header`.
                    items:
                      description: SecretKeyRef names one value in a Secret of the
                        same namespace.
                      properties:
                        key:
                          description: |-
                            Key is the key in the Secret that contains the value. Store a signing secret exactly as the provider shows it. A
                            signing secret can have at most 4096 bytes, and a trailing line break is ignored.
                          maxLength: 253
                          type: string
                          x-kubernetes-validations:
                          - message: 'must be a Secret''s key: letters, digits, ''-'',
                              ''_'' and ''.'''
                            rule: self.matches('^[-._a-zA-Z0-9]+$')
                        name:
                          description: Name is the name of the Secret.
                          maxLength: 253
                          type: string
                          x-kubernetes-validations:
                          - message: must be the name of a Secret in the same namespace
                            rule: self.matches('^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')
                        optional:
                          description: |-
                            Optional allows the Secret or its key to be missing or empty. For example, the previous secret is missing
                            between rotations. At least one signing secret must always be present.
                          type: boolean
                      required:
                      - key
                      - name
                      type: object
                    maxItems: 8
                    minItems: 1
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    - key
                    x-kubernetes-list-type: map
                  timeout:
                    description: Timeout is how long an attempt waits for a response,
                      from 100ms to 5m. The default is 15s.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 100ms to 5m
                      rule: self.matches('^([0-9]{1,6}([.][0-9]{1,3})?(ms|m|s)){1,3}$')
                        && duration(self) >= duration('100ms') && duration(self) <=
                        duration('5m')
                  url:
                    description: |-
                      URL is the target to which events are posted. It can name a Service in the subscription's namespace, for example
                      `http://billing.payments.svc/webhooks`. It can also be a public HTTPS URL, or have an address in the chart's
                      `egress.allowedCIDRs`. With any other URL, the events wait and are not delivered.
                    maxLength: 2048
                    type: string
                    x-kubernetes-validations:
                    - message: must be an http or https URL with no user and no fragment
                      rule: self.matches('^https?://[^/?#@ ]+([/?][^# ]*)?$') && isURL(self)
                required:
                - url
                type: object
                x-kubernetes-validations:
                - message: 'signAs: Provider needs signingSecretRefs; name the Secret
                    with which the application verifies the provider''s requests'
                  rule: '!has(self.signAs) || self.signAs != ''Provider'' || has(self.signingSecretRefs)'
                - message: 'signedURL needs signAs: Provider'
                  rule: '!has(self.signedURL) || has(self.signAs) && self.signAs ==
                    ''Provider'''
                - fieldPath: .clientCertSecretRef
                  message: needs a URL that starts with https://
                  rule: '!has(self.clientCertSecretRef) || self.url.startsWith(''https://'')'
              paused:
                description: Paused stops deliveries. Events wait in the stream, and
                  they do not use up any attempts.
                type: boolean
              resumeFrom:
                description: |-
                  ResumeFrom is the previous name of a subscription that you rename. The new subscription waits until the old
                  subscription is deleted, and then takes over its consumer. Both subscriptions must read the same endpoint. If
                  there is no such consumer, `startFrom` applies. You can set the field only when you create the subscription, and
                  you can remove it later.
                maxLength: 63
                type: string
                x-kubernetes-validations:
                - message: must be one name that contains only lower-case letters,
                    digits and '-'
                  rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
              retry:
                default: {}
                description: Retry configures how a failed delivery is retried.
                properties:
                  schedule:
                    default:
                    - 1m
                    - 5m
                    - 30m
                    - 2h
                    - 8h
                    - 24h
                    description: |-
                      Schedule lists the delays between attempts. Each delay must be from 100ms to 168h. Six delays give seven
                      attempts, for example. If the last attempt fails, the event is dead-lettered. For a NATS client, each delay is
                      also the time within which the client must acknowledge the attempt before that delay. An empty list means a
                      single attempt, with 1m to acknowledge it.
                    items:
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration from 100ms to 168h in units of
                          h, m, s or ms, such as 24h for a day
                        rule: self.matches('^([0-9]{1,6}([.][0-9]{1,3})?(h|ms|m|s)){1,3}$')
                          && duration(self) >= duration('100ms') && duration(self)
                          <= duration('168h')
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              startFrom:
                default: All
                description: |-
                  StartFrom selects the first event of the subscription. `All` delivers every event that is still in the stream.
                  `New` delivers only the events that arrive after the subscription is created. A time in RFC 3339 format,
                  such as `2027-01-02T15:00:00Z`, delivers the events that were stored at that time or later. If the time is in the
                  future, the subscription is not Ready until then. The field cannot be changed.
                maxLength: 40
                type: string
                x-kubernetes-validations:
                - message: 'cannot be changed: replay events, or create another subscription'
                  rule: self == oldSelf
                - message: must be All, New, or a time from 1970 to 2199 with seconds
                    and a time zone, such as 2027-01-02T15:00:00Z
                  rule: self in ['All', 'New'] || self.matches('^(19[7-9]|2[01][0-9])[0-9]-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]{1,9})?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$')
                    && timestamp(self) > timestamp('1969-01-01T00:00:00Z')
            required:
            - endpointRef
            type: object
            x-kubernetes-validations:
            - message: resumeFrom can be set only when the subscription is created
              rule: '!has(self.resumeFrom) || has(oldSelf.resumeFrom) && self.resumeFrom
                == oldSelf.resumeFrom'
          status:
            default:
              observedGeneration: -1
            description: Status reports where to read the events, and the numbers
              of pending events and dead letters.
            properties:
              conditions:
                description: |-
                  Conditions describes the state of the subscription. `ResolvedRefs` means that the endpoint exists, allows this
                  namespace and has a stream. With `http`, it also means that the URL and the Secrets can be used. `Programmed`
                  means that the consumer and the Secret match this generation. `Ready` means that both other conditions are true.
                  With `http`, it also means that every ready dispatcher has loaded this generation with the current secrets.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              consumer:
                description: |-
                  Consumer is the durable consumer that the application binds to. Its name is normally `<namespace>_<name>`, but
                  it can differ, for example after a rename.
                type: string
              credentials:
                description: |-
                  Credentials says which NATS credentials work. It is missing with your own NATS, and for credentials that an
                  earlier release has issued.
                properties:
                  issuedAt:
                    description: IssuedAt is when the credentials in the Secret were
                      issued.
                    format: date-time
                    type: string
                  previousIssuedAt:
                    description: |-
                      PreviousIssuedAt is when the credentials that work until previousValidUntil were issued. It is missing if hookjet
                      did not record that time.
                    format: date-time
                    type: string
                  previousValidUntil:
                    description: |-
                      PreviousValidUntil is when the credentials from before the last rotation are revoked. If it is missing, all
                      earlier credentials are revoked.
                    format: date-time
                    type: string
                required:
                - issuedAt
                type: object
              deadLetters:
                description: DeadLetters is the number of the subscription's events
                  in the dead-letter stream.
                format: int64
                type: integer
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              pending:
                description: |-
                  Pending is the number of events that have not been acknowledged yet. It includes events that have not been
                  delivered yet. It is updated every 10 seconds.
                format: int64
                type: integer
              requestSecrets:
                description: |-
                  RequestSecrets lists the versions of the header values and of the client certificate that the controller has
                  passed to the dispatchers.
                items:
                  description: LoadedSecret identifies one version of a secret. It
                    does not contain the secret's value.
                  properties:
                    key:
                      description: Key is the key in the Secret.
                      type: string
                    name:
                      description: Name is the name of the Secret.
                      type: string
                    resourceVersion:
                      description: ResourceVersion is the version of the Secret that
                        the controller read.
                      type: string
                  required:
                  - key
                  - name
                  - resourceVersion
                  type: object
                maxItems: 17
                type: array
                x-kubernetes-list-type: atomic
              secret:
                description: Secret names the Secret that contains everything that
                  a NATS client needs to connect.
                type: string
              signingSecrets:
                description: SigningSecrets lists the versions of the signing secrets
                  that the controller has passed to the dispatchers.
                items:
                  description: LoadedSecret identifies one version of a secret. It
                    does not contain the secret's value.
                  properties:
                    key:
                      description: Key is the key in the Secret.
                      type: string
                    name:
                      description: Name is the name of the Secret.
                      type: string
                    resourceVersion:
                      description: ResourceVersion is the version of the Secret that
                        the controller read.
                      type: string
                  required:
                  - key
                  - name
                  - resourceVersion
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-type: atomic
              stream:
                description: Stream is the JetStream stream that contains the consumer.
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: 'metadata.name must be a DNS label: at most 63 characters, and
            no dots'
          rule: self.metadata.name.size() <= 63 && !self.metadata.name.contains('.')
        - message: 'spec.resumeFrom must name another subscription: a subscription
            with the same name resumes without it'
          rule: '!has(self.spec.resumeFrom) || self.spec.resumeFrom != self.metadata.name'
    served: true
    storage: true
    subresources:
      status: {}
