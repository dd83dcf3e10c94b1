package receiver

import (
	"context"
	"crypto/tls"
	"errors"
	"log"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hookjet/hookjet/receiver/internal/connlimit"
	"github.com/hookjet/hookjet/receiver/internal/http1"
)

// Server serves a Receiver on a listener. It limits the connections, and drains them at shutdown.
type Server struct {
	Receiver *Receiver
	// TLS is nil for plain HTTP.
	TLS *tls.Config
	// DrainDelay is how long the server continues to accept requests after it is told to stop. Load balancers need that time
	// to remove the server.
	DrainDelay time.Duration

	draining atomic.Bool
}

// Serve accepts connections until ctx ends. It returns after every request in progress has got its response,
// and after a last attempt to empty the spool.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	defer s.Receiver.startSpool()()
	defer listener.Close() // Shutdown misses the listener if ctx ends before the server has started.
	limiter := connlimit.New(connlimit.Config{
		UnverifiedBytes: maxUnverifiedConnections * connlimit.ConnectionBytes, MaxVerified: maxVerifiedConnections,
		NetworkOf: networkOf, OnEvict: s.Receiver.observer.evictions.Inc,
	})
	server := http1.New(&http.Server{
		Handler:           s,
		TLSConfig:         s.TLS,
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       readTimeout,
		WriteTimeout:      writeTimeout,
		IdleTimeout:       idleTimeout,
		HTTP2: &http.HTTP2Config{
			MaxReceiveBufferPerStream: maxStreamBuffer, MaxReceiveBufferPerConnection: maxStreams*maxStreamBuffer + maxStreamBuffer/2,
			MaxConcurrentStreams: maxStreams, MaxReadFrameSize: maxFrame,
		},
		ErrorLog: log.New(connectionErrors{s.Receiver.observer}, "", 0),
	}, limiter, func() { s.Receiver.observer.counter("", "", unreadable).Inc() })
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	s.draining.Store(true)
	time.Sleep(s.DrainDelay)
	finishing, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	return server.Shutdown(finishing)
}

// ServeHTTP calls the receiver. While the server is draining, each response tells the sender to close the connection.
// If the server closed idle connections itself, it could close a connection just as the sender's next request arrives.
func (s *Server) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if s.draining.Load() {
		w.Header().Set("Connection", "close")
	}
	s.Receiver.ServeHTTP(w, request)
}

// protectConnection marks the connection as verified, so that unverified connections cannot cause its eviction.
// If there are too many verified connections, it tells the sender to close this connection after the response.
func (req *requestState) protectConnection() {
	if conn := connlimit.FromContext(req.request.Context()); conn != nil && !conn.Verify() {
		req.writer.Header().Set("Connection", "close")
	}
}

// Ready returns nil while load balancers should send requests to the server.
func (s *Server) Ready() error {
	if s.draining.Load() {
		return errors.New("shutting down")
	}
	return s.Receiver.Ready()
}

// connectionErrors is the error log of the HTTP servers. It is rate-limited, because any port scanner can cause such errors.
type connectionErrors struct{ observer *observer }

func (c connectionErrors) Write(line []byte) (int, error) {
	if c.observer.unverifiedLines.Allow() {
		c.observer.log.Info("connection error", "error", strings.TrimSpace(string(line)))
	}
	return len(line), nil
}
