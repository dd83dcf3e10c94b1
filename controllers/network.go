package controllers

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hookjet/hookjet/internal/control/compile"
	"github.com/hookjet/hookjet/internal/egress"
)

// +kubebuilder:rbac:groups="",resources=services,verbs=list;watch
// +kubebuilder:rbac:groups=discovery.k8s.io,resources=endpointslices,resourceNames=kubernetes,verbs=get

// readNetwork collects the addresses that decide which URLs the HTTP subscriptions and the backfills may use.
func (r *reconciler) readNetwork(ctx context.Context, urls []compile.OutboundURL) (network compile.Network, err error) {
	if len(urls) > 0 {
		network, err = r.readServices(ctx)
		if err != nil {
			return network, err
		}
	}
	err = r.addresses.track(ctx, &network, slices.ContainsFunc(urls, network.NeedsClusterAddresses))
	return network, err
}

// readServices reads the addresses of the Services and of the API servers.
func (r *reconciler) readServices(ctx context.Context) (compile.Network, error) {
	network := compile.Network{Services: map[types.NamespacedName]compile.Service{}, OwnNamespace: r.ownNamespace}
	var services corev1.ServiceList
	if err := r.client.List(ctx, &services, client.UnsafeDisableDeepCopy); err != nil {
		return network, err
	}
	for _, object := range services.Items {
		service := compile.Service{HasSelector: len(object.Spec.Selector) > 0}
		for _, text := range object.Spec.ClusterIPs {
			if address, err := netip.ParseAddr(text); err == nil { // A headless Service has "None".
				service.Addresses = append(service.Addresses, address)
			}
		}
		for _, port := range object.Spec.Ports {
			service.Ports = append(service.Ports, port.Port)
		}
		network.Services[client.ObjectKeyFromObject(&object)] = service
	}
	network.Ranges = compile.RangesOf(network.Services)

	// The addresses of the API servers belong to no Service, and may be public.
	var servers discoveryv1.EndpointSlice
	name := types.NamespacedName{Namespace: metav1.NamespaceDefault, Name: "kubernetes"}
	if err := r.secrets.live.Get(ctx, name, &servers); client.IgnoreNotFound(err) != nil {
		return network, err
	}
	var hosts []string
	if own, err := url.Parse(r.apiServer); err == nil {
		hosts = append(hosts, net.JoinHostPort(own.Hostname(), cmp.Or(own.Port(), "443")))
	}
	for _, server := range servers.Endpoints {
		for _, port := range servers.Ports {
			hosts = append(hosts, net.JoinHostPort(server.Addresses[0], strconv.Itoa(int(*cmp.Or(port.Port, new(int32(443)))))))
		}
	}
	network.Reserved = egress.Resolve(ctx, hosts...)
	return network, nil
}

// trimService removes the fields that the controller does not read before a Service is cached.
func trimService(object any) (any, error) {
	if service, ok := object.(*corev1.Service); ok {
		service.Annotations, service.Labels, service.ManagedFields, service.Status = nil, nil, nil, corev1.ServiceStatus{}
		service.Spec = corev1.ServiceSpec{ClusterIPs: service.Spec.ClusterIPs, Ports: service.Spec.Ports, Selector: service.Spec.Selector}
	}
	return object, nil
}
