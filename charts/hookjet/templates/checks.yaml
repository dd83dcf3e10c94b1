{{- /* This template rejects values that contradict each other. The schema cannot express these rules. */ -}}
{{- $v := .Values -}}
{{- $proxy := eq $v.tls.mode "proxy" -}}
{{- $ttl := int (include "hookjet.seconds" $v.dedupeTTL) -}}
{{- $memoryLimit := ($v.receiver.resources.limits | default dict).memory -}}

{{- if and $v.nats.bundled (or $v.nats.url $v.nats.authSecret $v.nats.caSecret $v.nats.domain) -}}
{{- fail "nats.url, nats.authSecret, nats.caSecret and nats.domain are for a NATS of your own: set nats.bundled=false, or remove them." -}}
{{- else if not (or $v.nats.bundled $v.nats.url) -}}
{{- fail "nats.bundled is false, so set nats.url to your servers." -}}
{{- else if contains "@" $v.nats.url -}}
{{- fail "nats.url has credentials in it, which anyone who can read pods would see: move them to a Secret, and name it in nats.authSecret." -}}
{{- else if or (lt $ttl 60) (gt $ttl 3456000) -}}
{{- fail "dedupeTTL must be from 1m to 960h: raise or lower it." -}}
{{- else if and $proxy (not $v.trustedProxies) -}}
{{- fail "tls.mode is proxy, so list the proxy's CIDRs in trustedProxies. No other address may connect." -}}
{{- else if and $proxy (or $v.tls.secretName $v.tls.certManager.issuerName) -}}
{{- fail "tls.mode is proxy, so the receivers need no certificate: remove tls.secretName and tls.certManager.issuerName, or set tls.mode=receiver." -}}
{{- else if and $v.tls.secretName $v.tls.certManager.issuerName -}}
{{- fail "tls.secretName and tls.certManager.issuerName both give the certificate: remove one." -}}
{{- else if and $v.tls.endsBeforeProxy (not $v.trustedProxies) -}}
{{- fail "tls.endsBeforeProxy applies only to trusted proxies: list their CIDRs in trustedProxies, or remove tls.endsBeforeProxy." -}}
{{- else if and $v.httpRoute.enabled (not $proxy) -}}
{{- fail "An HTTPRoute sends plain HTTP to the receivers: set tls.mode=proxy and trustedProxies, or httpRoute.enabled=false." -}}
{{- else if and $v.httpRoute.enabled (not $v.httpRoute.parentRefs) -}}
{{- fail "httpRoute.enabled needs the Gateway in httpRoute.parentRefs." -}}
{{- else if and (or $v.httpRoute.enabled $v.ingress.enabled) (not $v.publicURL) -}}
{{- fail "The HTTPRoute and the Ingress take their host from publicURL: set it, such as https://hooks.example.com." -}}
{{- else if and $v.ingress.enabled (not $v.trustedProxies) -}}
{{- fail "Only the ingress knows whether a request came over HTTPS: list its pods' CIDRs in trustedProxies." -}}
{{- else if and $v.receiver.autoscaling.enabled (lt (int $v.receiver.autoscaling.maxReplicas) (int $v.receiver.replicas)) -}}
{{- fail "receiver.autoscaling.maxReplicas is less than receiver.replicas, which is the minimum: raise it." -}}
{{- else if lt (int64 (include "hookjet.bytes" $v.receiver.bodyMemory)) 67108864 -}}
{{- fail "receiver.bodyMemory must be at least 64Mi: raise it." -}}
{{- else if $memoryLimit -}}
{{- if lt (int64 (include "hookjet.bytes" $memoryLimit)) (add (include "hookjet.bytes" $v.receiver.ledgerMemory) (include "hookjet.bytes" $v.receiver.bodyMemory) 150994944) -}}
{{- fail "receiver.resources.limits.memory must be at least receiver.ledgerMemory plus receiver.bodyMemory plus 144Mi: raise the limit, or lower one of the two values." -}}
{{- end -}}
{{- end -}}

{{- $sections := dict "streams" $v.streams -}}
{{- range $namespace, $own := $v.namespaces }}{{ $_ := set $sections (print "namespaces." $namespace) $own }}{{ end -}}
{{- range $at, $streams := $sections -}}
{{- if and $streams.maxAge (lt (int (include "hookjet.seconds" ($streams.maxAge | default "0s"))) 120) -}}
{{- fail (printf "%s.maxAge must be at least 2m: raise it." $at) -}}
{{- else if and $v.nats.bundled (gt (int $streams.replicas) (int $v.nats.replicas)) -}}
{{- fail (printf "%s.replicas is more than nats.replicas: lower it, or run more servers." $at) -}}
{{- end -}}
{{- end -}}

{{- /* These sizes follow the controller's rules. The default namespace counts once, because the number of namespaces is not known. */ -}}
{{- $volume := include "hookjet.bytes" $v.nats.storage.size | int64 -}}
{{- $total := 0 -}}
{{- range $at, $streams := $sections -}}
{{- $maxBytes := $streams.maxBytes | default $v.streams.maxBytes -}}
{{- $limit := include "hookjet.bytes" ($maxBytes | default (ternary (div $volume 4) "512Mi" $v.nats.bundled)) | int64 -}}
{{- $guarantee := include "hookjet.bytes" ($streams.guaranteedBytes | default $v.streams.guaranteedBytes | default $maxBytes | default (min $limit 67108864)) | int64 -}}
{{- $needed := ternary (div (mul $guarantee 33) 16) (div (mul $guarantee 5) 4) (eq $guarantee $limit) -}}
{{- $replicas := $streams.replicas | default (include "hookjet.streamReplicas" $) | int -}}
{{- if lt $limit $guarantee -}}
{{- fail (printf "%s has a limit of %dMi, which is below its guarantee of %dMi: raise maxBytes, or lower guaranteedBytes." $at (div $limit 1048576) (div $guarantee 1048576)) -}}
{{- else if and $v.nats.bundled (gt (mul $needed 16) (mul $volume 15)) -}}
{{- fail (printf "nats.storage.size is too small for one namespace, whose events and dead letters are guaranteed %dMi of the %dMi that streams may use: raise the size, or lower %s.%s." (div $needed 1048576) (div (mul $volume 15) 16777216) $at (ternary "maxBytes" "guaranteedBytes" (eq $guarantee $limit))) -}}
{{- end -}}
{{- if $streams.guaranteedBytes }}{{ $total = add $total (div (mul $needed $replicas) (int $v.nats.replicas)) }}{{ end -}}
{{- end -}}
{{- if and $v.nats.bundled (gt (mul $total 16) (mul $volume 15)) -}}
{{- fail (printf "The values of guaranteedBytes add up to %dMi with their dead letters, but streams may use only %dMi: raise nats.storage.size, or lower the guarantees." (div $total 1048576) (div (mul $volume 15) 16777216)) -}}
{{- end -}}

{{- /* The claims remain after an uninstall. A cluster cannot use a single server's data, and removing a server removes its replicas. */ -}}
{{- if $v.nats.bundled -}}
{{- $claims := 0 -}}
{{- range until 5 }}{{ if lookup "v1" "PersistentVolumeClaim" $.Release.Namespace (print "data-hookjet-nats-" .) }}{{ $claims = add1 $claims }}{{ end }}{{ end -}}
{{- if or (gt $claims (int $v.nats.replicas)) (and (eq $claims 1) (gt (int $v.nats.replicas) 1)) -}}
{{- fail (printf "NATS has volumes for %d server(s). Lowering nats.replicas, or raising it from 1, would make stored events unreachable: set it back, or make a backup, delete the PersistentVolumeClaims and restore the backup." $claims) -}}
{{- end -}}
{{- end -}}
