package provision

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// ErrOverQuota means that the streams of a namespace would reserve more storage than its quota allows.
var ErrOverQuota = errors.New("over the namespace's quota")

// checkQuota returns ErrOverQuota if a new or larger named stream would exceed the namespace's quota. The quota keeps one
// namespace from reserving all the storage of NATS. The stream of a deleted endpoint counts with what it still reserves.
func (p *Provisioner) checkQuota(ctx context.Context, config jetstream.StreamConfig, before streammeta.Size) error {
	namespace := config.Metadata[wire.MetaNamespace]
	quota := p.Policy.Of(namespace).NamespaceQuota
	counts := func(c jetstream.StreamConfig) bool {
		isBuiltIn := strings.HasPrefix(strings.TrimPrefix(c.Name, wire.ObjectStream("")), wire.EventStream(""))
		return c.Metadata[wire.MetaNamespace] == namespace && !isBuiltIn
	}
	guaranteed := streammeta.SizeOf(config).Guaranteed
	if quota == 0 || !counts(config) || guaranteed <= before.Guaranteed {
		return nil
	}
	total, listing := guaranteed, p.JS.ListStreams(ctx)
	for other := range listing.Info() {
		if counts(other.Config) && other.Config.Name != config.Name {
			total += max(other.Config.MaxBytes, 0)
		}
	}
	if total > quota {
		return fmt.Errorf("%w: its named streams would reserve %s of %s; "+
			"lower target.stream.maxBytes, have the quota raised, or have unused streams removed with hookjet streams delete",
			ErrOverQuota, resource.NewQuantity(total, resource.BinarySI), resource.NewQuantity(quota, resource.BinarySI))
	}
	return listing.Err()
}
