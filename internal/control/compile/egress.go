package compile

import (
	"cmp"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/internal/egress"
	"github.com/hookjet/hookjet/internal/route"
)

// Network describes the addresses that a dispatcher can reach. It decides which URLs an HTTP subscription or a backfill may use.
type Network struct {
	// Services is nil outside a cluster.
	Services map[types.NamespacedName]Service
	// Ranges cover the addresses of all Services.
	Ranges []netip.Prefix
	// OwnNamespace is the namespace in which hookjet runs.
	OwnNamespace string
	// Reserved are the addresses of the Kubernetes API servers, or the addresses on which `hookjet dev` listens.
	Reserved []netip.AddrPort
	// Cluster has the public addresses of nodes and pods. It is nil outside a cluster, and may be nil if no subscription needs it.
	Cluster *route.ClusterAddresses
	// ClusterUnpublished is true if Cluster could not be published to the dispatchers.
	ClusterUnpublished bool
}

// OutboundURL is a URL to which the dispatchers connect for a namespace.
type OutboundURL struct{ Namespace, URL string }

// OutboundURLs returns the URLs of the HTTP subscriptions, and of the APIs that backfill uses.
func (o Objects) OutboundURLs() (urls []OutboundURL) {
	for _, subscription := range o.Subscriptions {
		if subscription.Spec.HTTP != nil {
			urls = append(urls, OutboundURL{subscription.Namespace, subscription.Spec.HTTP.URL})
		}
	}
	for _, endpoint := range o.Endpoints {
		if endpoint.Spec.Backfill != nil {
			_, apiURL := hookOf(endpoint.Spec.Backfill)
			urls = append(urls, OutboundURL{endpoint.Namespace, apiURL})
		}
	}
	return urls
}

// NeedsClusterAddresses reports whether a URL leads to anything other than a Service.
func (n Network) NeedsClusterAddresses(outbound OutboundURL) bool {
	parsed, err := url.Parse(outbound.URL)
	if err != nil {
		return false
	}
	_, err = netip.ParseAddr(hostOf(parsed))
	_, isService := n.serviceNamed(outbound.Namespace, hostOf(parsed))
	return err == nil || !isService
}

func hostOf(target *url.URL) string {
	return strings.ToLower(strings.TrimSuffix(target.Hostname(), "."))
}

// Service describes a Kubernetes Service. It has no addresses if it is headless or of type ExternalName.
type Service struct {
	Addresses   []netip.Addr
	Ports       []int32
	HasSelector bool
}

// RangesOf returns a few prefixes that cover the addresses of all Services: one prefix in each /16 or /64 that has a Service.
// These prefixes change far less often than the Services do.
func RangesOf(services map[types.NamespacedName]Service) []netip.Prefix {
	ranges := map[netip.Prefix]netip.Prefix{}
	for _, service := range services {
		for _, address := range service.Addresses {
			group, _ := address.Prefix(address.BitLen() / 2) // Prefix fails only for too many bits.
			covering := cmp.Or(ranges[group], netip.PrefixFrom(address, address.BitLen()))
			for !covering.Contains(address) {
				covering, _ = covering.Addr().Prefix(covering.Bits() - 1)
			}
			ranges[group] = covering
		}
	}
	return slices.SortedFunc(maps.Values(ranges), netip.Prefix.Compare)
}

// egressPolicyOf returns the addresses that a dispatcher may dial for a URL. It returns a problem if the URL is forbidden for a
// reason that needs no DNS lookup. The dispatcher checks the resolved address when it dials.
func egressPolicyOf(field, namespace, text string, network Network, policy Policy) (route.EgressPolicy, *Problem) {
	forbidden := slices.Concat(network.Ranges, policy.DeniedEgress)
	rules := route.EgressPolicy{Allowed: policy.Egress, Forbidden: forbidden, ForbiddenPorts: network.Reserved}
	forbid := func(format string, args ...any) (route.EgressPolicy, *Problem) {
		return rules, Problemf(v1alpha1.ReasonURLForbidden, field+": "+format, args...)
	}
	parsed, err := url.Parse(text)
	if err != nil {
		return forbid("it is not a URL")
	}
	host, overTLS := hostOf(parsed), parsed.Scheme == "https"
	port, err := strconv.ParseUint(cmp.Or(parsed.Port(), map[bool]string{false: "80", true: "443"}[overTLS]), 10, 16)
	if err != nil {
		return forbid("%s is not a port", parsed.Port())
	}
	if address, err := netip.ParseAddr(host); err == nil {
		inCluster := rules
		inCluster.Cluster = network.Cluster
		if err := egress.Check(inCluster, netip.AddrPortFrom(address, uint16(port)), overTLS); err != nil {
			return forbid("%v", err)
		}
		return rules, nil
	}
	name, isService := network.serviceNamed(namespace, host)
	switch service, exists := network.Services[name]; {
	case !isService && strings.HasSuffix(host, ".cluster.local"):
		return forbid("%s is in the cluster, but is not the name of a Service", host)
	case !isService && !overTLS && len(policy.Egress) == 0:
		return forbid("%s is not a Service of this namespace, such as app.%s.svc, so the URL must be https", host, namespace)
		// The name may resolve to an allowed CIDR, and that check does not need the cluster's addresses.
		// If the policy has such CIDRs, the decision is left to the dispatcher.
	case !isService && network.Cluster != nil && network.Cluster.Set == nil && (len(policy.Egress) == 0 || network.ClusterUnpublished):
		return forbid("%s may resolve to one of the cluster's own addresses, which are not known: %s", host, network.Cluster.Unknown)
	case !isService:
		return rules, nil
	case network.Services == nil:
		return forbid("hookjet dev has no Services; use a URL on localhost")
	case name.Namespace != namespace && field == targetURLField:
		return forbid("%s is in another namespace; a subscription there can have its events", host)
	case name.Namespace != namespace:
		return forbid("%s is in another namespace", host)
	case namespace == network.OwnNamespace:
		return forbid("the Services of hookjet's own namespace are never targets")
	case !exists:
		return rules, Problemf(v1alpha1.ReasonServiceNotFound,
			"%s: Service %s does not exist in namespace %s; create it", field, name.Name, name.Namespace)
		// A Service without a cluster IP or without a selector can be pointed at any address.
	case len(service.Addresses) == 0 || !service.HasSelector:
		return forbid("Service %s must have a cluster IP and a selector", name.Name)
	case !slices.Contains(service.Ports, int32(port)): // A connection to any other port could reach the node.
		return forbid("Service %s has no port %d", name.Name, port)
	default:
		return route.EgressPolicy{Service: service.Addresses[0]}, nil
	}
}

// serviceNamed returns the Service that a pod in the namespace would reach under a host name.
// It returns false if the host name does not have the form of a Service's name.
func (n Network) serviceNamed(namespace, host string) (types.NamespacedName, bool) {
	switch labels := strings.Split(host, "."); {
	case len(labels) == 1:
		return types.NamespacedName{Namespace: namespace, Name: host}, n.Services != nil && host != "localhost"
	case len(labels) == 2:
		name := types.NamespacedName{Namespace: labels[1], Name: labels[0]}
		_, exists := n.Services[name]
		return name, exists && name.Namespace == namespace // Otherwise, Service "example" in namespace "com" would capture example.com.
	default:
		isService := labels[2] == "svc" && (len(labels) == 3 || labels[3] == "cluster" || labels[len(labels)-1] == "local")
		return types.NamespacedName{Namespace: labels[1], Name: labels[0]}, isService
	}
}
