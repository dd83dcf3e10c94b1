package provision

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// requiredLedgerSize is the size of the ledger's bucket in an account that demands a max_bytes. Elsewhere, the bucket has no limit.
var requiredLedgerSize = streammeta.Size{Guaranteed: 64 << 20, Limit: 1 << 40}

// ensureBucket creates or repairs the KV bucket of the ledger, and records the capacity of the pool in the bucket's metadata.
func (p *Provisioner) ensureBucket(ctx context.Context) error {
	limits, err := p.accountLimits(ctx)
	if err != nil {
		return err
	}
	p.pool.Capacity = p.Policy.ServerBytes()
	if p.pool.IsAccountLimit = limits.MaxStore > 0 && (p.pool.Capacity == 0 || limits.MaxStore < p.pool.Capacity); p.pool.IsAccountLimit {
		p.pool.Capacity = limits.MaxStore
	}
	current, err := p.lookUp(ctx, wire.LedgerStream)
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		current = &jetstream.StreamInfo{}
	case err != nil:
		return fmt.Errorf("bucket %s: %w", wire.LedgerBucket, err)
	case !streammeta.IsManaged(current.Config):
		return streammeta.Conflictf("NATS has a bucket %s that hookjet did not create; remove it, or give hookjet an account of its own",
			wire.LedgerBucket)
	}
	wanted := jetstream.StreamConfig{MaxBytes: -1, Metadata: map[string]string{
		wire.MetaFormat:            wire.FormatVersion,
		wire.MetaCapacity:          strconv.FormatInt(p.pool.Capacity, 10),
		wire.MetaCapacityOfAccount: strconv.FormatBool(p.pool.IsAccountLimit),
	}}
	if limits.MaxBytesRequired {
		wanted.MaxBytes = max(current.Config.MaxBytes, requiredLedgerSize.Guaranteed)
		requiredLedgerSize.RecordIn(wanted)
	}
	merged := map[string]string{}
	maps.Copy(merged, current.Config.Metadata)
	maps.Copy(merged, wanted.Metadata)
	if c := current.Config; c.MaxAge == p.Policy.LedgerRetention && c.Replicas == p.Policy.Replicas && c.MaxBytes == wanted.MaxBytes &&
		maps.Equal(merged, c.Metadata) {
		return nil
	}
	_, err = p.JS.CreateOrUpdateKeyValue(ctx, jetstream.KeyValueConfig{
		Bucket: wire.LedgerBucket, Description: "hookjet: ids of stored events",
		TTL: p.Policy.LedgerRetention, Replicas: p.Policy.Replicas, MaxBytes: wanted.MaxBytes, Metadata: wanted.Metadata,
	})
	if err != nil {
		return fmt.Errorf("bucket %s: %w", wire.LedgerBucket, err)
	}
	return nil
}

// accountLimits returns the limits of hookjet's account. Its MaxStore counts the bytes of one replica.
func (p *Provisioner) accountLimits(ctx context.Context) (jetstream.AccountLimits, error) {
	account, err := p.JS.AccountInfo(ctx)
	if err != nil {
		return jetstream.AccountLimits{}, err
	}
	if tier, isTiered := account.Tiers["R"+strconv.Itoa(p.Policy.Replicas)]; isTiered {
		return tier.Limits, nil
	}
	account.Limits.MaxStore /= int64(max(p.Policy.Replicas, 1)) // Without tiers, NATS counts every replica.
	return account.Limits, nil
}
