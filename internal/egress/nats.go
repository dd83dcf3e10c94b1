package egress

import (
	"context"
	"net/netip"
	"net/url"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// resolveTimeout limits the lookup of the servers' host names.
const resolveTimeout = 2 * time.Second

// NATSAddresses caches the addresses of the NATS servers, to which a tenant's URL may never lead.
type NATSAddresses struct {
	conn *nats.Conn

	mu    sync.Mutex
	found []netip.AddrPort
	at    time.Time
}

// NewNATSAddresses returns the cache for the servers of a connection.
func NewNATSAddresses(conn *nats.Conn) *NATSAddresses { return &NATSAddresses{conn: conn} }

// Get returns the addresses, and resolves them again if they are older than 10 seconds.
func (s *NATSAddresses) Get(ctx context.Context) []netip.AddrPort {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.at) < 10*time.Second {
		return s.found
	}
	hosts := []string{s.conn.ConnectedAddr()}
	for _, server := range s.conn.Servers() {
		if parsed, err := url.Parse(server); err == nil {
			hosts = append(hosts, parsed.Host)
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), resolveTimeout)
	defer cancel()
	s.found, s.at = Resolve(ctx, hosts...), time.Now()
	return s.found
}
