package controllers

import (
	"context"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/internal/control/reverify"
	"github.com/hookjet/hookjet/internal/kube"
	"github.com/hookjet/hookjet/internal/store/kept"
)

// sealingKeyInterval is how often the controller checks that the Secret with the sealing key exists.
const sealingKeyInterval = 30 * time.Second

// addVerifier loads the sealing key, and lets the leader verify the quarantines again. Every replica watches the receivers' routes,
// because the management API of every replica can be asked to retry.
func addVerifier(ctx context.Context, mgr ctrl.Manager, js jetstream.JetStream, sealer *kept.Sealer, options Options) (*reverify.Verifier, error) {
	core, err := corev1client.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	bootstrap := Bootstrap{Secrets: core.Secrets(options.Namespace), Namespace: options.Namespace}
	if err := bootstrap.keepSealingKey(ctx, sealer, options.Log); err != nil {
		return nil, err
	}
	verifier := reverify.New(js, sealer, options.Log)
	metrics.Registry.Unregister(verifier) // A process can run one controller after another.
	metrics.Registry.MustRegister(verifier)
	if err := kube.WatchRoutes(ctx, mgr.GetConfig(), options.Namespace, slog.New(slog.DiscardHandler), verifier.Apply); err != nil {
		return nil, err
	}
	return verifier, mgr.Add(manager.RunnableFunc(verifier.Run))
}

// keepSealingKey generates the sealing key unless it exists, and keeps the sealer's key current until ctx ends.
// If the Secret is deleted, it is created again with the same key, so that the kept requests stay readable.
func (b Bootstrap) keepSealingKey(ctx context.Context, sealer *kept.Sealer, log *slog.Logger) error {
	last := map[string][]byte{kept.KeyName: kept.NewKey()}
	load := func() error {
		data, err := b.ensureSecret(ctx, kept.KeySecret, func() (map[string][]byte, error) { return last, nil })
		if err == nil {
			last = data
			sealer.SetKey(data[kept.KeyName])
		}
		return err
	}
	if err := load(); err != nil {
		return err
	}
	go func() {
		for natsio.Sleep(ctx, sealingKeyInterval) {
			if err := load(); err != nil && ctx.Err() == nil {
				log.Warn("cannot check the sealing key", "error", err)
			}
		}
	}()
	return nil
}
