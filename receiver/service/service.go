// Package service runs a receiver with its webhook port and its admin port. Both the receiver pod and `hookjet dev` use it.
// Start with Open and Service.Run.
package service

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"

	"github.com/hookjet/hookjet/internal/process"
	"github.com/hookjet/hookjet/internal/store/kept"
	"github.com/hookjet/hookjet/receiver"
)

// Config is a receiver's settings.
type Config struct {
	Listen, AdminListen string
	// TLSCert and TLSKey are file names. The files are read again when they change. Without TLS, either only the trusted
	// proxies may connect, or Listen must be a loopback address.
	TLSCert, TLSKey          string
	Proxies                  receiver.Proxies
	LedgerMemory, BodyMemory int64
	DrainDelay               time.Duration
	// Sealer, SpoolDir and SpoolSize are as in receiver.Options.
	Sealer    *kept.Sealer
	SpoolDir  string
	SpoolSize int64
	// StorageHealth is an optional readiness check for a process that runs its own NATS server.
	StorageHealth func() error
}

// Service is a receiver whose ports are bound.
type Service struct {
	Receiver      *receiver.Receiver
	URL, AdminURL string
	// The caller may add handlers to Admin and collectors to Metrics before it calls Run.
	Admin   *http.ServeMux
	Metrics *prometheus.Registry

	server                  *receiver.Server
	listener, adminListener net.Listener
	stopWork                context.CancelFunc
	stopTracing             func()
}

// Open creates a receiver and binds its ports. The caller must then call Run or Close.
func Open(js jetstream.JetStream, config Config, log *slog.Logger) (_ *Service, err error) {
	// The background work has its own context, because the ledger and the publisher must keep running while requests drain.
	work, stopWork := context.WithCancel(context.Background())
	s := &Service{stopWork: stopWork, server: &receiver.Server{DrainDelay: config.DrainDelay}}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	if config.BodyMemory < receiver.MinBodyMemory {
		return nil, errors.New("--body-memory must be at least 64Mi, or the largest bodies could not be read")
	}
	scheme := "http"
	config.Proxies.Required = config.TLSCert == "" && len(config.Proxies.Trusted) > 0
	if config.TLSCert != "" {
		scheme = "https"
		if s.server.TLS, err = watchCertificate(work, config, log); err != nil {
			return nil, err
		}
	} else if !config.Proxies.Required && !process.IsLoopback(config.Listen) {
		return nil, fmt.Errorf("--listen %s: plain HTTP is served on loopback only; give --tls-cert and --tls-key, or --trusted-proxies",
			config.Listen)
	}
	if s.listener, err = net.Listen("tcp", config.Listen); err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	if s.adminListener, err = net.Listen("tcp", config.AdminListen); err != nil {
		return nil, fmt.Errorf("--admin-listen: %w", err)
	}
	s.Metrics = process.NewRegistry()
	options := receiver.Options{LedgerMemory: config.LedgerMemory, BodyMemory: config.BodyMemory, Proxies: config.Proxies}
	options.Sealer, options.SpoolDir, options.SpoolSize = config.Sealer, config.SpoolDir, config.SpoolSize
	options.Log, options.Metrics = log, s.Metrics
	if options.Tracer, s.stopTracing, err = process.StartTracing("hookjet-receiver"); err != nil {
		return nil, fmt.Errorf("tracing: %w", err)
	}
	s.Receiver, err = receiver.New(work, js, options)
	if err != nil {
		return nil, err
	}
	ready := s.server.Ready
	if config.StorageHealth != nil {
		ready = func() error { return errors.Join(config.StorageHealth(), s.server.Ready()) }
	}
	s.server.Receiver, s.Admin = s.Receiver, process.NewAdminMux(process.Liveness(js.Conn()), ready, s.Metrics)
	s.Admin.Handle("GET "+process.RoutesPath, process.JSONHandler(s.Receiver.Revisions))
	s.Admin.Handle("GET "+process.RefusalsPath, process.JSONHandler(s.Receiver.StorageRefusals))
	s.URL, s.AdminURL = scheme+"://"+s.listener.Addr().String(), "http://"+s.adminListener.Addr().String()
	return s, nil
}

// Run serves until ctx ends. It returns after every request in progress has got its response.
func (s *Service) Run(ctx context.Context) error {
	defer s.Close()
	process.TuneGC()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() { stop(process.ServeAdmin(s.adminListener, s.Admin)) }()
	err := s.server.Serve(ctx, s.listener)
	if failure, adminFailed := errors.AsType[*net.OpError](context.Cause(ctx)); adminFailed {
		return failure
	}
	return err
}

// Close releases the ports and stops the background work.
func (s *Service) Close() {
	s.stopWork()
	if s.stopTracing != nil {
		s.stopTracing()
	}
	for _, listener := range []net.Listener{s.listener, s.adminListener} {
		if listener != nil {
			listener.Close()
		}
	}
}

func watchCertificate(ctx context.Context, config Config, log *slog.Logger) (*tls.Config, error) {
	watcher, err := certwatcher.New(config.TLSCert, config.TLSKey)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	go func() {
		if err := watcher.Start(ctx); err != nil && ctx.Err() == nil {
			log.Error("a renewed certificate will not be loaded", "error", err)
		}
	}()
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: watcher.GetCertificate}, nil
}
