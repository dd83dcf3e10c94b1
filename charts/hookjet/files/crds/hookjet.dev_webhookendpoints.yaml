---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: webhookendpoints.hookjet.dev
spec:
  group: hookjet.dev
  names:
    categories:
    - hookjet
    kind: WebhookEndpoint
    listKind: WebhookEndpointList
    plural: webhookendpoints
    shortNames:
    - whe
    singular: webhookendpoint
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.provider
      name: Provider
      type: string
    - jsonPath: .status.url
      name: URL
      type: string
    - jsonPath: .spec.target.subject
      name: Subject
      type: string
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
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          WebhookEndpoint receives the webhooks of one provider at `/hooks/<namespace>/<name>`. It verifies each request,
          deduplicates the events and stores them in a JetStream stream. If you delete an endpoint, hookjet stops serving
          its URL and keeps its events.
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
            description: Spec describes who sends the webhooks and where the events
              are stored.
            properties:
              allowedSources:
                description: |-
                  AllowedSources lists the addresses from which the endpoint accepts requests. Each entry is an IP address, a
                  CIDR, or the name of a list in the chart's `sourceLists`. A request from any other address gets 403. By default,
                  all addresses are allowed.
                items:
                  maxLength: 63
                  type: string
                  x-kubernetes-validations:
                  - message: must be an address, a CIDR such as 192.0.2.0/24, or the
                      name of a source list
                    rule: self.matches('^[a-z][-a-z0-9]*$') || isIP(self) || isCIDR(self)
                maxItems: 256
                minItems: 1
                type: array
                x-kubernetes-list-type: set
              allowedSubscriberNamespaces:
                description: |-
                  AllowedSubscriberNamespaces lists the other namespaces whose subscriptions may read this endpoint's events. If
                  you remove a namespace, its subscriptions are paused immediately.
                items:
                  description: DNSLabel is the name of a namespace, an endpoint or
                    a subscription.
                  maxLength: 63
                  type: string
                  x-kubernetes-validations:
                  - message: must be one name that contains only lower-case letters,
                      digits and '-'
                    rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                maxItems: 256
                type: array
                x-kubernetes-list-type: set
              backfill:
                description: |-
                  Backfill makes hookjet ask the provider's API which deliveries have failed, and fetch the events that are missing.
                  It is only for the providers `github`, `gitlab` and `stripe`.
                properties:
                  apiURL:
                    description: |-
                      APIURL is the base URL of the provider's API. The defaults are `https://api.github.com`,
                      `https://gitlab.com/api/v4` and `https://api.stripe.com`. For GitHub Enterprise Server, use `https://HOST/api/v3`.
                      For self-managed GitLab, use `https://HOST/api/v4`. The URL must be a public HTTPS URL, name a Service in the
                      endpoint's namespace, or have an address in the chart's `egress.allowedCIDRs`.
                    maxLength: 1024
                    type: string
                    x-kubernetes-validations:
                    - message: must be an http or https URL with no user, no query
                        and no fragment
                      rule: self.matches('^https?://[^/?#@ ]+(/[^?# ]*)?$') && isURL(self)
                  caSecretRef:
                    description: |-
                      CASecretRef names the PEM certificates that the dispatcher trusts for `apiURL`, instead of the public certificate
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
                  github:
                    description: GitHub identifies the webhook on GitHub.
                    properties:
                      appID:
                        description: AppID is the id of the GitHub App that has the
                          webhook. The secret must then be one of the App's private
                          keys.
                        format: int64
                        minimum: 1
                        type: integer
                      hookID:
                        description: |-
                          HookID is the number at the end of the URL of the webhook's settings. GitHub also sends it in the header
                          `X-GitHub-Hook-ID`. An App does not need it.
                        format: int64
                        minimum: 1
                        type: integer
                      organization:
                        description: Organization is the organization that has the
                          webhook.
                        maxLength: 100
                        type: string
                        x-kubernetes-validations:
                        - message: must be the name of an organization, such as acme
                          rule: self.matches('^[A-Za-z0-9][-A-Za-z0-9_]*$')
                      repository:
                        description: Repository is the repository that has the webhook,
                          as in `acme/shop`.
                        maxLength: 200
                        type: string
                        x-kubernetes-validations:
                        - message: must be an owner and a repository, such as acme/shop
                          rule: self.matches('^[A-Za-z0-9][-A-Za-z0-9_]*/[-A-Za-z0-9_.]+$')
                            && !self.matches('/[.]{1,2}$')
                    type: object
                    x-kubernetes-validations:
                    - message: must have exactly one of repository, organization and
                        appID
                      rule: '[has(self.repository), has(self.organization), has(self.appID)].exists_one(isSet,
                        isSet)'
                    - fieldPath: .hookID
                      message: is required for a repository or an organization
                      rule: has(self.hookID) || has(self.appID)
                  gitlab:
                    description: GitLab identifies the webhook on GitLab.
                    properties:
                      group:
                        description: Group is the full path of the group that has
                          the webhook, or its id in quotes.
                        maxLength: 512
                        type: string
                        x-kubernetes-validations:
                        - message: must be a full path such as acme/shop, or an id
                          rule: self.matches('^[A-Za-z0-9_][-A-Za-z0-9_.]*(/[-A-Za-z0-9_.]+)*$')
                      hookID:
                        description: HookID is the number in the URL of the webhook's
                          settings.
                        format: int64
                        minimum: 1
                        type: integer
                      project:
                        description: Project is the full path of the project that
                          has the webhook, as in `acme/shop`, or its id in quotes.
                        maxLength: 512
                        type: string
                        x-kubernetes-validations:
                        - message: must be a full path such as acme/shop, or an id
                          rule: self.matches('^[A-Za-z0-9_][-A-Za-z0-9_.]*(/[-A-Za-z0-9_.]+)*$')
                    required:
                    - hookID
                    type: object
                    x-kubernetes-validations:
                    - message: must have either project or group
                      rule: has(self.project) != has(self.group)
                  interval:
                    description: |-
                      Interval is the time between two runs, from 1s to 24h. The default is 5m. Each run makes at least one request to
                      the API, which counts toward the token's rate limit.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 1s to 24h in units of h, m
                        or s, such as 5m
                      rule: self.matches('^([0-9]{1,7}([.][0-9]{1,3})?[hms]){1,3}$')
                        && duration(self) >= duration('1s') && duration(self) <= duration('24h')
                  secretRef:
                    description: |-
                      SecretRef names the API token, or the private key of a GitHub App. The Secret must have the label
                      `hookjet.dev/use: backfill`. White space around the value is ignored.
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
                    x-kubernetes-validations:
                    - message: 'cannot be optional: remove spec.backfill to turn backfill
                        off'
                      rule: '!has(self.optional) || !self.optional'
                  stripe:
                    description: Stripe identifies the webhook endpoint on Stripe.
                    properties:
                      webhookEndpointID:
                        description: |-
                          WebhookEndpointID is the id of the webhook endpoint, which starts with `we_`. Only the types of event that this
                          webhook endpoint has enabled are fetched.
                        maxLength: 255
                        type: string
                        x-kubernetes-validations:
                        - message: must be the id of a webhook endpoint, which starts
                            with we_
                          rule: self.matches('^we_[A-Za-z0-9_]+$')
                    required:
                    - webhookEndpointID
                    type: object
                required:
                - secretRef
                type: object
              custom:
                description: |-
                  Custom describes how to verify requests. It is required if the provider is `custom`, and it is not allowed
                  otherwise.
                properties:
                  algorithm:
                    description: |-
                      Algorithm selects how requests are authenticated. For the Ed25519, ECDSA and RSA algorithms, the secret is the
                      provider's public key. For `token`, the header contains the secret itself. For `basic`, the secret is
                      `user:password`.
                    enum:
                    - hmac-sha1
                    - hmac-sha256
                    - hmac-sha384
                    - hmac-sha512
                    - ed25519
                    - ecdsa-sha256
                    - ecdsa-sha384
                    - ecdsa-sha512
                    - rsa-sha256
                    - rsa-sha512
                    - rsa-pss-sha256
                    - rsa-pss-sha512
                    - token
                    - basic
                    type: string
                  batch:
                    description: |-
                      Batch is the path to an array in which each item is an event, such as `data.events`. Use `.` if the body itself
                      is the array.
                    maxLength: 128
                    pattern: ^([.]|[A-Za-z0-9_-]+([.][A-Za-z0-9_-]+)*)$
                    type: string
                  deadline:
                    description: Deadline is how long the sender waits for a response,
                      from 1s to 30s. The default is 10s.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 1s to 30s
                      rule: self.matches('^[0-9]{1,2}([.][0-9]{1,3})?s$') && duration(self)
                        >= duration('1s') && duration(self) <= duration('30s')
                  encoding:
                    description: |-
                      Encoding is the encoding of the signature. The default is `hex` for the HMAC algorithms, `text` for `token`, and
                      `base64` otherwise.
                    enum:
                    - hex
                    - base64
                    - base64url
                    - text
                    type: string
                  formField:
                    description: |-
                      FormField names the form field that contains the JSON payload, if the provider posts a form. hookjet stores the
                      JSON instead of the form.
                    pattern: ^[A-Za-z0-9_-]{1,64}$
                    type: string
                  handshakes:
                    description: |-
                      Handshakes describes the requests with which the provider checks the URL. hookjet responds to these requests and
                      does not store them. The first matching entry applies.
                    items:
                      description: Handshake describes a request with which a provider
                        checks the URL.
                      properties:
                        answer:
                          description: |-
                            Answer is a CEL expression that returns the plain-text body of the 200 response, such as `body.challenge`. By
                            default, the body is empty.
                          maxLength: 2048
                          minLength: 1
                          type: string
                        unsigned:
                          description: |-
                            Unsigned means that the handshake request has no signature. An unsigned request can use any HTTP method, and its
                            body can have at most 4Ki.
                          type: boolean
                        when:
                          description: When is a CEL expression that is true for a
                            handshake request, such as `body.type == "url_verification"`.
                          maxLength: 2048
                          minLength: 1
                          type: string
                      required:
                      - when
                      type: object
                    maxItems: 4
                    type: array
                    x-kubernetes-list-type: atomic
                  header:
                    description: |-
                      Header names the header that contains the signature. For `token` and `basic`, the default is `Authorization`.
                      For all other algorithms, the field is required.
                    maxLength: 64
                    pattern: ^[A-Za-z0-9][A-Za-z0-9_-]*$
                    type: string
                  keyEncoding:
                    description: |-
                      KeyEncoding is the encoding of the secret. The default is `pem` for a public key, and `text` otherwise. `pem`
                      also accepts base64 without the PEM header and footer.
                    enum:
                    - text
                    - hex
                    - base64
                    - base64url
                    - pem
                    type: string
                  keyPrefix:
                    description: KeyPrefix is a prefix that hookjet removes from a
                      secret before it decodes the secret.
                    maxLength: 32
                    type: string
                  prefix:
                    description: Prefix is the text in front of a signature, such
                      as "sha256=" or "Bearer ".
                    pattern: ^[!-~][ -~]{0,31}$
                    type: string
                  separator:
                    description: |-
                      Separator is the text between the entries of the header, if the header can have several entries. A request is
                      authentic if any of its signatures matches.
                    pattern: ^[ -~]{1,4}$
                    type: string
                  signed:
                    description: |-
                      Signed is a template for the signed text, such as `v0:{timestamp}:{body}`. It must contain `{body}` exactly
                      once. It can also contain `{timestamp}`, `{url}`, `{method}` and `{header:Name}`. The default is `{body}`.
                    maxLength: 512
                    minLength: 1
                    type: string
                  timestampFormat:
                    description: |-
                      TimestampFormat is the format of the signed timestamp: Unix time in `seconds` or `milliseconds`, or `rfc3339`.
                      The default is `seconds`.
                    enum:
                    - seconds
                    - milliseconds
                    - rfc3339
                    type: string
                  timestampHeader:
                    description: |-
                      TimestampHeader names a separate header that contains the signed timestamp. With a signed timestamp, the
                      endpoint's `tolerance` defaults to 5m.
                    maxLength: 64
                    pattern: ^[A-Za-z0-9][A-Za-z0-9_-]*$
                    type: string
                  timestampPrefix:
                    description: |-
                      TimestampPrefix identifies the entry of the signature header that contains the signed timestamp, for example
                      `t=`. It requires `separator`, and it cannot be combined with `timestampHeader`.
                    pattern: ^[!-~]{1,32}$
                    type: string
                required:
                - algorithm
                type: object
                x-kubernetes-validations:
                - fieldPath: .header
                  message: is required, unless algorithm is token or basic
                  rule: has(self.header) || self.algorithm in ['token', 'basic']
                - message: the algorithms token and basic sign nothing, so remove
                    signed, timestampHeader and timestampPrefix
                  rule: '!(self.algorithm in [''token'', ''basic'']) || !(has(self.signed)
                    || has(self.timestampHeader) || has(self.timestampPrefix))'
                - fieldPath: .timestampPrefix
                  message: requires separator, and cannot be combined with timestampHeader
                  rule: '!has(self.timestampPrefix) || has(self.separator) && !has(self.timestampHeader)'
                - fieldPath: .signed
                  message: must have {body}, or the body would not be authenticated
                  rule: '!has(self.signed) || self.signed.contains(''{body}'')'
                - fieldPath: .signed
                  message: must have {timestamp} if timestampHeader or timestampPrefix
                    is set, and must not have it otherwise
                  rule: (has(self.signed) && self.signed.contains('{timestamp}'))
                    == (has(self.timestampHeader) || has(self.timestampPrefix))
              dedupe:
                description: Dedupe configures how hookjet recognises duplicate events.
                properties:
                  ttl:
                    description: |-
                      TTL is the minimum time for which hookjet remembers the id of an event. If the event arrives again during this
                      time, the sender gets 200 and the event is not stored again. The minimum is 1m. The default and the maximum are
                      the chart's `dedupeTTL`, which is 168h by default. With a longer TTL, the endpoint is not Accepted.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 1m to 960h in units of h, m
                        or s, such as 168h for 7 days
                      rule: self.matches('^([0-9]{1,7}([.][0-9]{1,3})?[hms]){1,3}$')
                        && duration(self) >= duration('1m') && duration(self) <= duration('960h')
                type: object
              event:
                description: Event overrides where hookjet finds the id and the other
                  attributes of an event.
                properties:
                  id:
                    description: ID returns the id by which hookjet recognises a duplicate,
                      for example `body.id`.
                    maxLength: 2048
                    minLength: 1
                    type: string
                  resource:
                    description: Resource returns the resource that the event is about.
                      The value is stored in the header `ce-subject`.
                    maxLength: 2048
                    minLength: 1
                    type: string
                  sequence:
                    description: Sequence returns the version of the resource. The
                      value is stored in the header `ce-sequence`.
                    maxLength: 2048
                    minLength: 1
                    type: string
                  type:
                    description: |-
                      Type returns the event's type, which becomes part of the subject. It replaces both the provider's type and the
                      provider's action.
                    maxLength: 2048
                    minLength: 1
                    type: string
                type: object
              eventTypes:
                description: |-
                  EventTypes lists the types of event to store, as the provider spells them or as in the header `ce-type`. An
                  entry also matches every type below it, so `invoice` matches `invoice.paid`. The wildcard `*` matches any single
                  token. Events of other types are dropped, and the sender gets 200. By default, all types are stored.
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
              filter:
                description: |-
                  Filter is a CEL expression that is true for the events to store. Other events are dropped, and the sender gets
                  200. If the expression fails for an event, hookjet stores the event and counts the failure.
                maxLength: 2048
                minLength: 1
                type: string
              forwardHeaders:
                description: |-
                  ForwardHeaders lists request headers to store with each event, in addition to the headers that hookjet always
                  stores for the provider. If a listed header contains a credential or the signature, the endpoint is not
                  Accepted.
                items:
                  description: HeaderName is the name of an HTTP header. It is not
                    case-sensitive.
                  maxLength: 64
                  pattern: ^[A-Za-z0-9][A-Za-z0-9_-]*$
                  type: string
                maxItems: 32
                type: array
                x-kubernetes-list-type: set
              handshakeSecretRef:
                description: |-
                  HandshakeSecretRef names the verify token that you give to Meta together with the URL. It is only for the
                  provider `meta`. Without this field, Meta's check of the URL gets 403.
                properties:
                  key:
                    description: |-
                      Key is the key in the Secret that contains the value. Store a signing secret exactly as the provider shows it. A
                      signing secret can have at most 4096 bytes, and a trailing line break is ignored.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a Secret''s key: letters, digits, ''-'', ''_''
                        and ''.'''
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
              maxBodySize:
                anyOf:
                - type: integer
                - type: string
                description: |-
                  MaxBodySize is the size limit for a request body, from 1Ki to 25Mi. A request with a larger body gets 413. The
                  limit also applies to a compressed body after decompression. The default depends on the provider: it is 25Mi for
                  GitHub, and 1Mi for many others. The catalogue of providers lists each default.
                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a size from 1Ki to 25Mi, such as 512Ki
                  rule: 'type(self) == int ? self >= 1024 && self <= 26214400 : self.matches(''^[0-9]{1,9}([.][0-9]{1,3})?(Ki|Mi|k|M)?$'')
                    && !quantity(self).isLessThan(quantity(''1Ki'')) && !quantity(self).isGreaterThan(quantity(''25Mi''))'
              options:
                description: Options contains the settings that only some providers
                  need.
                properties:
                  audience:
                    description: |-
                      Audience is the audience of the Pub/Sub push subscription. The default is the endpoint's public URL. It is only
                      for `google-pubsub`.
                    maxLength: 2048
                    type: string
                  clientID:
                    description: ClientID is the Plaid client id that belongs to the
                      API secret. It is required for `plaid`.
                    pattern: ^[A-Za-z0-9_-]{1,64}$
                    type: string
                  environment:
                    description: Environment selects the Plaid environment. The default
                      is `production`. It is only for `plaid`.
                    enum:
                    - production
                    - sandbox
                    type: string
                  header:
                    description: |-
                      Header names the header that contains the secret or the signature, if the provider does not use its usual
                      header. It is only for `okta` and `grafana`.
                    maxLength: 64
                    pattern: ^[A-Za-z0-9][A-Za-z0-9_-]*$
                    type: string
                  serviceAccount:
                    description: |-
                      ServiceAccount is the email address of the service account with which the Pub/Sub push subscription
                      authenticates. It is required for `google-pubsub`.
                    maxLength: 254
                    pattern: ^[^@ ]+@[^@ ]+$
                    type: string
                  timestampHeader:
                    description: |-
                      TimestampHeader names the header in which a Grafana contact point sends a signed timestamp. If the field is set,
                      every request must have a signed timestamp. It is only for `grafana`.
                    maxLength: 64
                    pattern: ^[A-Za-z0-9][A-Za-z0-9_-]*$
                    type: string
                  topicARNs:
                    description: |-
                      TopicARNs lists the SNS topics whose messages and subscriptions the endpoint accepts. It is required for
                      `aws-sns`.
                    items:
                      maxLength: 320
                      type: string
                      x-kubernetes-validations:
                      - message: must be the ARN of a topic, such as arn:aws:sns:eu-west-1:123456789012:orders
                        rule: self.matches('^arn:aws[-a-z]*:sns:[-a-z0-9]+:[0-9]{12}:[A-Za-z0-9_.-]+$')
                    maxItems: 64
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: set
                  webhookID:
                    description: WebhookID is the id that PayPal shows next to the
                      webhook's URL. It is required for `paypal`.
                    pattern: ^[A-Za-z0-9_-]{1,64}$
                    type: string
                type: object
              path:
                description: |-
                  Path is a second URL path at which the endpoint is served, in addition to `/hooks/<namespace>/<name>`. Use it to
                  keep a URL that a provider already has. It must not start with `/hooks/`. If two endpoints claim the same path,
                  the first endpoint keeps it. The field cannot be changed.
                maxLength: 255
                type: string
                x-kubernetes-validations:
                - message: must be a plain path with no query, such as /webhooks/stripe
                  rule: self.matches('^(/[A-Za-z0-9._~@:+=,-]+)+/?$') && !self.matches('/[.]{1,2}(/|$)')
                - message: must not be under /hooks/, which is reserved
                  rule: '!self.matches(''^/hooks(/|$)'')'
                - message: 'cannot be changed: create another endpoint'
                  rule: self == oldSelf
              provider:
                description: |-
                  Provider is the service that sends the webhooks. It decides how hookjet verifies a request, and where hookjet
                  finds the id and the type of an event. `hookjet providers` lists the built-in providers. For any other provider,
                  use `custom`.
                enum:
                - adyen
                - aws-sns
                - bitbucket
                - calendly
                - clerk
                - custom
                - discord
                - docusign
                - generic
                - gitea
                - github
                - gitlab
                - google-pubsub
                - grafana
                - hubspot
                - intercom
                - jira
                - lemonsqueezy
                - line
                - linear
                - mailgun
                - meta
                - microsoft-graph
                - notion
                - okta
                - paddle
                - pagerduty
                - paypal
                - plaid
                - razorpay
                - resend
                - sendgrid
                - sentry
                - shopify
                - slack
                - square
                - standard-webhooks
                - stripe
                - svix
                - telegram
                - twilio
                - twitch
                - typeform
                - vercel
                - woocommerce
                - workos
                - xero
                - zendesk
                - zoom
                type: string
              publicURL:
                description: |-
                  PublicURL is the URL to which the provider posts. Some providers include this URL in the signature. If the path
                  reaches the receivers unchanged, give only the scheme and the host. Otherwise, give the whole URL. The default
                  is the chart's `publicURL`.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: must be a URL with no user and no fragment, such as https://hooks.example.com
                  rule: self.matches('^https?://[^/?#@ ]+(/[^# ]*)?$') && isURL(self)
              quarantine:
                description: |-
                  Quarantine configures how hookjet keeps the requests that match no secret, so that their events are stored once
                  the Secret is corrected. The quarantine is on by default.
                properties:
                  enabled:
                    description: |-
                      Enabled is true by default. If you set it to false, hookjet keeps no such requests, and removes those that it
                      has kept.
                    type: boolean
                  maxAge:
                    description: |-
                      MaxAge is how long a request is kept, from 1m to 960h. The default is 72h. A request is never kept for longer
                      than `dedupe.ttl`, because hookjet could no longer tell whether its event is already stored.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 1m to 960h in units of h, m
                        or s, such as 72h
                      rule: self.matches('^([0-9]{1,7}([.][0-9]{1,3})?[hms]){1,3}$')
                        && duration(self) >= duration('1m') && duration(self) <= duration('960h')
                type: object
              rateLimit:
                description: |-
                  RateLimit limits the rate of authentic requests that each receiver pod accepts. Requests over the limit get 429,
                  or 503 if the provider does not retry after a 429.
                properties:
                  burst:
                    description: Burst is the number of requests that are allowed
                      at once. The default is the value of `perSecond`, rounded up.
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
              require:
                description: |-
                  Require is a CEL expression that must be true for every event that is not dropped. If it is false or if it
                  fails, the event becomes a dead letter and the sender gets 400.
                maxLength: 2048
                minLength: 1
                type: string
              secretRefs:
                description: |-
                  SecretRefs lists the signing secrets, which are keys of Secrets in the endpoint's namespace. The field is
                  required, except for `aws-sns`, `google-pubsub` and `paypal`. A request is authentic if it matches any of the
                  secrets, so list both the old and the new secret during a rotation. A change to a Secret takes effect without a
                  restart. While a required secret is missing or empty, requests that match no other secret get 503.
                items:
                  description: SecretKeyRef names one value in a Secret of the same
                    namespace.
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
              target:
                description: Target sets the subject and the stream in which events
                  are stored.
                properties:
                  stream:
                    description: |-
                      Stream stores the events in a named stream that has its own limits. By default, events are stored in the
                      namespace's stream, `HOOKJET_<namespace>`. The field cannot be added or removed later.
                    properties:
                      maxAge:
                        description: |-
                          MaxAge is how long events are kept, from 5m to 87600h. Before hookjet deletes an older event, it writes a dead
                          letter for each subscription that has not acknowledged the event. The default is the chart's `streams.maxAge`,
                          which is 168h by default.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration from 5m to 87600h in units of
                            h, m or s, such as 720h for 30 days
                          rule: self.matches('^([0-9]{1,7}([.][0-9]{1,3})?[hms]){1,3}$')
                            && duration(self) >= duration('5m') && duration(self)
                            <= duration('87600h')
                      maxBytes:
                        anyOf:
                        - type: integer
                        - type: string
                        description: |-
                          MaxBytes is the size limit of the stream, from 1Ki to 100Ti. When the stream is nearly full, hookjet retires the
                          oldest events of endpoints that have subscribers, as if the events had reached `maxAge`. If no event can retire,
                          senders get 503. NATS reserves the whole limit. Lowering the limit deletes no unacknowledged event. The default is
                          the chart's `streams.maxBytes` if that is set, and otherwise 512Mi. The sum of the limits of a namespace's named
                          streams must fit in the namespace's quota, which is 4Gi by default.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be a size from 1Ki to 100Ti, such as 2Gi
                          rule: 'type(self) == int ? self >= 1024 && self <= 109951162777600
                            : self.matches(''^[0-9]{1,15}([.][0-9]{1,3})?([KMGT]i|[kMGT])?$'')
                            && !quantity(self).isLessThan(quantity(''1Ki'')) && !quantity(self).isGreaterThan(quantity(''100Ti''))'
                      name:
                        description: |-
                          Name is the name of the stream in NATS. If another namespace or another program already has a stream with this
                          name, hookjet does not change that stream, and the endpoint is not Programmed. The field cannot be changed.
                        maxLength: 64
                        type: string
                        x-kubernetes-validations:
                        - message: must be letters, digits, '-' and '_', starting
                            with a letter or digit
                          rule: self.matches('^[A-Za-z0-9][A-Za-z0-9_-]*$')
                        - message: must not start with HOOKJET_, KV_ or OBJ_, which
                            are reserved
                          rule: '!self.matches(''^(?i)(HOOKJET|KV|OBJ)_'')'
                        - message: 'cannot be changed: create another endpoint'
                          rule: self == oldSelf
                    required:
                    - name
                    type: object
                  subject:
                    description: |-
                      Subject is the prefix of each event's NATS subject. The full subject is `<subject>.<type>[.<action>]`. The
                      prefix must be below one of the chart's `subjectPrefixes`, which are `webhooks` and the namespace's name by
                      default. If the subjects of two endpoints overlap, the first endpoint keeps its subject and the second endpoint
                      is not Accepted. The field cannot be changed.
                    maxLength: 255
                    type: string
                    x-kubernetes-validations:
                    - message: must be 2 to 8 tokens of letters, digits, '-' and '_',
                        joined by dots and without wildcards, such as webhooks.stripe
                      rule: self.matches('^[A-Za-z0-9_-]+([.][A-Za-z0-9_-]+){1,7}$')
                    - message: must not be below hookjet, which is reserved
                      rule: '!self.startsWith(''hookjet.'')'
                    - message: 'cannot be changed: create another endpoint'
                      rule: self == oldSelf
                required:
                - subject
                type: object
                x-kubernetes-validations:
                - fieldPath: .stream
                  message: 'cannot be added or removed: create another endpoint to
                    change streams'
                  rule: has(self.stream) == has(oldSelf.stream)
              tolerance:
                description: |-
                  Tolerance is how far a signed timestamp may be ahead of or behind the receiver's clock. Requests outside this
                  window get 401. The value must be from 1s to 168h. The default depends on the provider, and is 5m for most
                  providers. The field has no effect if the provider signs no timestamp, as is the case for GitHub.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration from 1s to 168h in units of h, m or
                    s, such as 5m
                  rule: self.matches('^([0-9]{1,7}([.][0-9]{1,3})?[hms]){1,3}$') &&
                    duration(self) >= duration('1s') && duration(self) <= duration('168h')
            required:
            - provider
            - target
            type: object
            x-kubernetes-validations:
            - fieldPath: .secretRefs
              message: is required, except for aws-sns, google-pubsub and paypal,
                which take no secret
              rule: has(self.secretRefs) != (self.provider in ['aws-sns', 'google-pubsub',
                'paypal'])
            - fieldPath: .custom
              message: must be set if provider is custom, and must not be set otherwise
              rule: has(self.custom) == (self.provider == 'custom')
            - fieldPath: .handshakeSecretRef
              message: is only for meta
              rule: '!has(self.handshakeSecretRef) || self.provider == ''meta'''
            - fieldPath: .options.topicARNs
              message: must be set for aws-sns, and for no other provider
              rule: (has(self.options) && has(self.options.topicARNs)) == (self.provider
                == 'aws-sns')
            - fieldPath: .options.webhookID
              message: must be set for paypal, and for no other provider
              rule: (has(self.options) && has(self.options.webhookID)) == (self.provider
                == 'paypal')
            - fieldPath: .options.clientID
              message: must be set for plaid, and for no other provider
              rule: (has(self.options) && has(self.options.clientID)) == (self.provider
                == 'plaid')
            - fieldPath: .options.serviceAccount
              message: must be set for google-pubsub, and for no other provider
              rule: (has(self.options) && has(self.options.serviceAccount)) == (self.provider
                == 'google-pubsub')
            - fieldPath: .options.header
              message: is only for grafana and okta
              rule: '!(has(self.options) && has(self.options.header)) || self.provider
                in [''grafana'', ''okta'']'
            - fieldPath: .options.timestampHeader
              message: is only for grafana
              rule: '!(has(self.options) && has(self.options.timestampHeader)) ||
                self.provider in [''grafana'']'
            - fieldPath: .options.environment
              message: is only for plaid
              rule: '!(has(self.options) && has(self.options.environment)) || self.provider
                in [''plaid'']'
            - fieldPath: .options.audience
              message: is only for google-pubsub
              rule: '!(has(self.options) && has(self.options.audience)) || self.provider
                in [''google-pubsub'']'
            - fieldPath: .backfill
              message: is only for github, gitlab and stripe
              rule: '!has(self.backfill) || self.provider in [''github'', ''gitlab'',
                ''stripe'']'
            - fieldPath: .backfill
              message: must have the one of github, gitlab and stripe that is the
                provider
              rule: '!has(self.backfill) || has(self.backfill.github) == (self.provider
                == ''github'') && has(self.backfill.gitlab) == (self.provider == ''gitlab'')
                && has(self.backfill.stripe) == (self.provider == ''stripe'')'
            - fieldPath: .path
              message: 'cannot be added or removed: create another endpoint'
              rule: has(self.path) == has(oldSelf.path)
          status:
            default:
              observedGeneration: -1
            description: Status reports whether the endpoint is being served. If it
              is not, the conditions give the reason.
            properties:
              conditions:
                description: |-
                  Conditions describes the state of the endpoint. `Accepted` means that the spec can be served. `ResolvedRefs`
                  means that the secrets are usable. `Programmed` means that the streams exist and that the controller has written
                  the route. `Storing` means that no request is being refused because of storage. `Ready` means that all these
                  conditions are true, and that every ready receiver serves this generation with the current secrets. An endpoint
                  with `spec.backfill` also has `Backfilled`, which says up to when no event is missing. It does not affect `Ready`.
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
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              secrets:
                description: Secrets lists the versions of the secrets that the controller
                  has passed to the receivers.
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
                maxItems: 9
                type: array
                x-kubernetes-list-type: atomic
              storage:
                description: Storage says how much the stream holds, and how far back
                  the endpoint's events reach.
                properties:
                  guaranteed:
                    anyOf:
                    - type: integer
                    - type: string
                    description: Guaranteed is what the stream can always hold. It
                      is absent if the stream has no limit.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                  limit:
                    anyOf:
                    - type: integer
                    - type: string
                    description: Limit is the most that the stream can hold, if the
                      shared pool has the space. It is absent if there is no limit.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                  oldestEventTime:
                    description: |-
                      OldestEventTime is when the endpoint's oldest stored event arrived. It is absent if no event is stored. It is
                      updated when that event's age is wrong by more than a tenth.
                    format: date-time
                    type: string
                  used:
                    anyOf:
                    - type: integer
                    - type: string
                    description: Used is the approximate size of the stored events.
                      It is updated when it is wrong by more than a tenth.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                required:
                - used
                type: object
              stream:
                description: Stream is the JetStream stream that stores the endpoint's
                  events.
                type: string
              subject:
                description: Subject is the NATS filter that matches all of the endpoint's
                  events.
                type: string
              url:
                description: URL is the address that you give to the provider.
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: 'metadata.name must be a DNS label: at most 63 characters, and
            no dots'
          rule: self.metadata.name.size() <= 63 && !self.metadata.name.contains('.')
    served: true
    storage: true
    subresources:
      status: {}
