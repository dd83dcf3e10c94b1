// Package backfills defines what backfill keeps in NATS, and how the management API asks a dispatcher for a run.
//
// Each endpoint has three keys in the ledger's bucket: backfill.v1.<namespace>_<name>.progress, .status and .lease. The bucket keeps
// a key for as long as it keeps the ids of events, which is also the furthest that a backfill may go back. Start reading at Progress.
package backfills

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/route"
)

// keyPrefix contains the version of the format. All values are JSON.
const keyPrefix = "backfill.v1."

// Store reads and writes the keys of all endpoints.
type Store struct{ bucket jetstream.KeyValue }

// Open opens the bucket, which the controller creates.
func Open(ctx context.Context, js jetstream.JetStream) (Store, error) {
	bucket, err := js.KeyValue(ctx, wire.LedgerBucket)
	if err != nil {
		return Store{}, fmt.Errorf("bucket %s: %w", wire.LedgerBucket, err)
	}
	return Store{bucket}, nil
}

func keyOf(endpoint route.Key, part string) string { return keyPrefix + string(endpoint) + "." + part }

// get returns a value and its revision. A value that is missing or damaged is returned as the zero value, so that the next run
// replaces it.
func get[T any](ctx context.Context, s Store, key string) (value T, revision uint64, _ error) {
	entry, err := s.bucket.Get(ctx, key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return value, 0, nil
	}
	if err != nil {
		return value, 0, fmt.Errorf("reading %s: %w", key, err)
	}
	if json.Unmarshal(entry.Value(), &value) != nil {
		value = *new(T)
	}
	return value, entry.Revision(), nil
}

// update writes a value if the key still has the revision, and returns the new revision. The revision of a missing key is 0.
func update[T any](ctx context.Context, s Store, key string, value T, revision uint64) (uint64, error) {
	encoded, err := json.Marshal(value)
	switch {
	case err == nil && revision == 0:
		revision, err = s.bucket.Create(ctx, key, encoded)
	case err == nil:
		revision, err = s.bucket.Update(ctx, key, encoded, revision)
	}
	if err != nil {
		return 0, fmt.Errorf("writing %s: %w", key, err)
	}
	return revision, nil
}
