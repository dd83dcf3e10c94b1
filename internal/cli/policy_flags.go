package cli

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/hookjet/hookjet/internal/control/compile"
	"github.com/hookjet/hookjet/internal/control/converge"
	"github.com/hookjet/hookjet/internal/control/provision"
	"github.com/hookjet/hookjet/internal/store/ledger"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// addPolicyFlags adds the flags that set the installation's policy. The replicas and the byte limits in policy are the
// defaults.
func addPolicyFlags(flags *pflag.FlagSet, policy *converge.Policy) {
	defaults, streams := compile.DefaultPolicy(), &policy.Streams
	flags.StringVar(&policy.Endpoints.PublicURL, "public-url", "", "base `URL` at which providers reach the receivers")
	flags.StringSliceVar(&policy.Endpoints.SubjectPrefixes, "subject-prefixes", defaults.SubjectPrefixes, "allowed subject prefixes")
	flags.DurationVar(&policy.Endpoints.DedupeTTL, "dedupe-ttl", defaults.DedupeTTL, "how long the ledger keeps event ids")
	flags.IntVar(&streams.Replicas, "replicas", streams.Replicas, "number of replicas of each stream")
	flags.DurationVar(&streams.Limits.MaxAge, "stream-max-age", 7*24*time.Hour, "how long events are kept")
	maxBytesUsage := "`size` limit of a namespace's events, or 0 for no limit"
	if streams.UsesDefaultMaxBytes {
		maxBytesUsage += " (default: a quarter of --volume-bytes, or else 512Mi)"
	}
	flags.Func("stream-max-bytes", maxBytesUsage, func(text string) error {
		streams.UsesDefaultMaxBytes = false
		return (*byteSize)(&streams.Limits.MaxBytes).Set(text)
	})
	flags.Var((*byteSize)(&streams.GuaranteedBytes), "stream-guaranteed-bytes",
		"what a namespace's events can always take (default: --stream-max-bytes if it is set, or else 64Mi)")
	flags.Var((*byteSize)(&streams.VolumeBytes), "volume-bytes", "size of each NATS server's volume, of which streams may reserve 15/16")
	flags.Var((*byteSize)(&streams.NamespaceQuota), "namespace-quota", "total size limit of a namespace's named streams, or 0 for no limit")
	flags.Var((*byteSize)(&streams.QuarantineBytes), "quarantine-bytes",
		"size limit of a namespace's quarantine (default: 256Mi, or half of --stream-max-bytes if that is less)")
	flags.Var(overrides{policy}, "namespaces",
		"subjectPrefixes, replicas, maxAge, maxBytes, guaranteedBytes, quota and quarantineBytes for individual namespaces")
	flags.Func("egress-allow", "comma-separated private `CIDRs` to which HTTP subscriptions may post", func(list string) error {
		return appendPrefixes(&policy.Endpoints.Egress, list)
	})
	flags.Func("egress-deny", "`CIDRs` to which HTTP subscriptions may never post, even if public or allowed", func(list string) error {
		return appendPrefixes(&policy.Endpoints.DeniedEgress, list)
	})
	flags.Func("source-lists", "named CIDR lists for allowedSources, as `json`"+` like {"office":["192.0.2.0/24"]}`, func(text string) (err error) {
		policy.Endpoints.SourceLists, err = parseSourceLists(text)
		return err
	})
	flags.DurationVar(&streams.DuplicateWindow, "duplicate-window", 2*time.Minute, "how long NATS itself recognises a repeated message")
}

var validPrefix = regexp.MustCompile(`^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$`)

// checkPolicy validates the policy flags, and also the policy that results for each namespace in --namespaces.
func checkPolicy(policy converge.Policy) error {
	for namespace := range policy.Streams.Overrides {
		own := converge.Policy{Endpoints: policy.Endpoints, Streams: policy.Streams.Of(namespace)}
		if prefixes := policy.Endpoints.PrefixesOf[namespace]; prefixes != nil {
			own.Endpoints.SubjectPrefixes = prefixes
		}
		if err := checkPolicy(own); err != nil {
			return fmt.Errorf("--namespaces, for %s: %w", namespace, err)
		}
	}
	for _, prefix := range policy.Endpoints.SubjectPrefixes {
		if !validPrefix.MatchString(strings.ReplaceAll(prefix, "{namespace}", "x")) {
			return fmt.Errorf("--subject-prefixes: %q is not a subject without wildcards, such as webhooks.{namespace}", prefix)
		}
	}
	if policy.Endpoints.PublicURL != "" {
		if _, err := parseHTTPURL("--public-url", policy.Endpoints.PublicURL); err != nil {
			return err
		}
	}
	switch ttl, streams := policy.Endpoints.DedupeTTL, policy.Streams; {
	case ttl < time.Minute || ttl > ledger.MaxRetention:
		return fmt.Errorf("--dedupe-ttl must be from 1m to %.0fh", ledger.MaxRetention.Hours())
	case streams.Replicas < 1 || streams.Replicas > 5:
		return errors.New("--replicas must be from 1 to 5")
	case streams.DuplicateWindow < time.Second:
		return errors.New("--duplicate-window must be at least 1s")
	case streams.Limits.MaxAge < streams.DuplicateWindow:
		return errors.New("--stream-max-age must be at least --duplicate-window")
	}
	return checkSizes(policy.Streams)
}

// checkSizes refuses a guarantee that no namespace could get.
func checkSizes(streams provision.Policy) error {
	format, size := streammeta.FormatBytes[int64], streams.EventSize()
	switch {
	case streams.GuaranteedBytes > 0 && streams.GuaranteedBytes < 1<<20:
		return errors.New("--stream-guaranteed-bytes must be at least 1Mi")
	case size.Limit == 0 && size.Guaranteed > 0:
		return errors.New("--stream-guaranteed-bytes needs a limit in --stream-max-bytes, because NATS reserves nothing without one")
	case size.Limit < size.Guaranteed:
		return fmt.Errorf("the limit of %s is below the guarantee of %s; raise --stream-max-bytes, or lower --stream-guaranteed-bytes",
			format(size.Limit), format(size.Guaranteed))
	default:
		return nil
	}
}

// overrides is the value of the flag --namespaces. It has the same form as the chart's value `namespaces`.
type overrides struct{ policy *converge.Policy }

// override holds the settings of one namespace. A nil field keeps the installation's setting.
type override struct {
	SubjectPrefixes []string           `json:"subjectPrefixes"`
	Replicas        *int               `json:"replicas"`
	MaxAge          *metav1.Duration   `json:"maxAge"`
	MaxBytes        *resource.Quantity `json:"maxBytes"`
	GuaranteedBytes *resource.Quantity `json:"guaranteedBytes"`
	Quota           *resource.Quantity `json:"quota"`
	QuarantineBytes *resource.Quantity `json:"quarantineBytes"`
}

func (overrides) String() string { return "" }
func (overrides) Type() string   { return "json" }

func (o overrides) Set(text string) error {
	var byNamespace map[string]override
	if err := yaml.UnmarshalStrict([]byte(text), &byNamespace); err != nil {
		return fmt.Errorf(`want JSON such as {"payments":{"maxBytes":"5Gi"}}: %w`, errors.Unwrap(err))
	}
	o.policy.Endpoints.PrefixesOf, o.policy.Streams.Overrides = map[string][]string{}, map[string]provision.Override{}
	for namespace, given := range byNamespace {
		if given.SubjectPrefixes != nil {
			o.policy.Endpoints.PrefixesOf[namespace] = given.SubjectPrefixes
		}
		o.policy.Streams.Overrides[namespace] = given.apply
	}
	return nil
}

func (o override) apply(policy *provision.Policy) {
	if o.Replicas != nil {
		policy.Replicas = *o.Replicas
	}
	if o.MaxAge != nil {
		policy.Limits.MaxAge = o.MaxAge.Duration
	}
	if o.MaxBytes != nil {
		policy.Limits.MaxBytes, policy.UsesDefaultMaxBytes = o.MaxBytes.Value(), false
	}
	if o.GuaranteedBytes != nil {
		policy.GuaranteedBytes = o.GuaranteedBytes.Value()
	}
	if o.Quota != nil {
		policy.NamespaceQuota = o.Quota.Value()
	}
	if o.QuarantineBytes != nil {
		policy.QuarantineBytes = o.QuarantineBytes.Value()
	}
}

func parseSourceLists(text string) (map[string][]netip.Prefix, error) {
	var given map[string][]string
	if err := yaml.UnmarshalStrict([]byte(text), &given); err != nil {
		return nil, errors.New("want a list of CIDRs for each name")
	}
	lists := map[string][]netip.Prefix{}
	for name, sources := range given {
		for _, source := range sources {
			prefix, err := compile.ParseSource(source)
			if err != nil {
				return nil, fmt.Errorf("list %s: %q is not an address or a CIDR", name, source)
			}
			lists[name] = append(lists[name], prefix)
		}
	}
	return lists, nil
}
