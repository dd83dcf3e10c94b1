package erase

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
)

const (
	// catchUpTime is how long a replica may take to reach its leader. maxSilence is three of the leader's heartbeats.
	catchUpTime, maxSilence = 2 * time.Second, 3 * time.Second
	// paddingBytes is how much must be added to a Raft log until the earlier entries have left its files. A server takes a snapshot
	// whenever the log has 8 MiB, and then deletes the block files of 4 MiB that are wholly before the snapshot. The first snapshot
	// can come before the current block is full, so the padding covers one block and one whole log.
	paddingBytes = 13 << 20
	// maxPaddingEntry keeps each entry short enough that it does not delay the stream's publishers noticeably.
	maxPaddingEntry = 256 << 10
)

// checkReplicas returns an error if a server that has one of the messages is offline or behind, unless the request allows that.
// A server that catches up from a snapshot deletes the messages without overwriting them, and nothing can overwrite them afterwards.
func (r *run) checkReplicas(ctx context.Context, removals []removal) error {
	streams := map[string]bool{}
	for _, m := range removals {
		streams[nameOf(m.stream)] = true
	}
	for _, stream := range slices.Sorted(maps.Keys(streams)) {
		behind, err := r.replicasBehind(ctx, stream)
		switch {
		case err != nil:
			return err
		case len(behind) > 0 && !r.request.AllowOffline:
			return fmt.Errorf("NATS server %s is offline or behind, and could keep the events in its files; "+
				"nothing was erased, so try again when the server is back, or pass --allow-offline", behind[0])
		case len(behind) > 0:
			r.warnAbout(behind)
			return nil
		}
	}
	return nil
}

func (r *run) warnAbout(servers []string) {
	for _, server := range servers {
		r.warnf("NATS server %s is offline or behind, so it may keep the events in its files", server)
	}
}

// replicasBehind returns the servers that do not reach the leader of a stream within catchUpTime. On a busy stream, the replicas
// are seldom all current at the same moment, so each of them must only be current once.
func (r *run) replicasBehind(ctx context.Context, name string) (behind []string, err error) {
	wasCurrent := map[string]bool{}
	for deadline := time.Now().Add(catchUpTime); natsio.Sleep(ctx, catchUpTime/100); {
		stream, err := r.open(ctx, name)
		if stream == nil || stream.CachedInfo().Cluster == nil {
			return nil, err
		}
		behind = nil
		mayCatchUp := false
		for _, replica := range stream.CachedInfo().Cluster.Replicas {
			wasCurrent[replica.Name] = wasCurrent[replica.Name] || replica.Current && !replica.Offline && replica.Active < maxSilence
			if !wasCurrent[replica.Name] {
				behind, mayCatchUp = append(behind, replica.Name), mayCatchUp || !replica.Offline
			}
		}
		if !mayCatchUp || time.Now().After(deadline) {
			return behind, nil
		}
	}
	return nil, ctx.Err()
}

// compactRaftLogs makes the servers drop the entries of the erased messages from the Raft logs of the changed streams.
// A failure is only a warning, because the servers also compact their logs by themselves.
func (r *run) compactRaftLogs(ctx context.Context) {
	for _, name := range slices.Sorted(maps.Keys(r.changed)) {
		if r.changed[name].CachedInfo().Config.Replicas <= 1 {
			continue
		}
		behind, err := r.replicasBehind(ctx, name)
		r.warnAbout(behind)
		// A server that is behind overwrites the messages only if it can still catch up from the log.
		if err == nil && len(behind) == 0 {
			err = r.padRaftLog(ctx, r.changed[name])
		}
		if err != nil {
			r.warnf("the Raft log of %s may keep the events until NATS compacts it by itself: %v", r.describe(name), err)
		}
	}
}

// padRaftLog adds paddingBytes to a stream's Raft log without changing the stream. NATS has no request for a snapshot, but it writes
// each purge request to the log. These requests purge nothing for two reasons: no message has a sequence below 1, and no message
// has the subject.
func (r *run) padRaftLog(ctx context.Context, stream jetstream.Stream) error {
	size := int(min(maxPaddingEntry, r.JS.Conn().MaxPayload()/2))
	if size == 0 {
		return errors.New("NATS is not connected")
	}
	subject := wire.StreamSubject(nameOf(stream)) + ".padding." + strings.Repeat("x", size)
	for written := 0; written < paddingBytes; written += size {
		if err := stream.Purge(ctx, jetstream.WithPurgeSequence(1), jetstream.WithPurgeSubject(subject)); err != nil {
			return err
		}
	}
	return nil
}
