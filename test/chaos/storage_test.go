//go:build chaos && linux

package chaos

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/provider"
	"github.com/hookjet/hookjet/test/testkit"
)

// Filler messages only take up space. In the event stream they have a type that no subscription wants, so they may retire.
var (
	eventFiller      = "shop.github.filler"
	deadLetterFiller = wire.DeadLetterSubject(namespace) + ".consumer.filler"
)

// storageFaults are the ones that fill, delete or replace what NATS has stored.
func (in *installation) storageFaults() []fault {
	resources := func(names ...string) []string { return names }
	whole := resources("events", "dead letters", "objects", "nats", "link")
	return []fault{
		{"fill the DLQ", resources("dead letters"), func() (string, func()) {
			in.isDLQFull = true
			return "", in.fill(deadLetterStream, deadLetterFiller)
		}},
		{"fill the stream", resources("events"), func() (string, func()) {
			in.history.noteFilled(true)
			return "", in.fill(eventStream, eventFiller)
		}},
		{"delete a consumer", resources("events", "objects"), func() (string, func()) {
			if in.history.mayRetire() { // The manual promises nothing for events that retire while their consumer is missing.
				return "is skipped, because events may be retiring", func() {}
			}
			name := consumerOf(subscribers[in.random.IntN(len(subscribers))])
			return name, in.delete(func(ctx context.Context) error { return in.js.DeleteConsumer(ctx, eventStream, name) })
		}},
		{"delete the bucket", resources("events"), func() (string, func()) {
			in.audit(false) // The metric forgets the second copies of retired events together with the ledger.
			started := time.Now()
			in.wasBucketDeleted = true
			heal := in.delete(func(ctx context.Context) error { return in.js.DeleteStream(ctx, wire.LedgerStream) })
			if in.history.mayRetire() { // A dispatcher may still be retiring events whose ids it has saved in the deleted bucket.
				time.Sleep(window)
			}
			in.history.noteLedgerLost(started, in.observe())
			return "", heal
		}},
		{"delete the stream", resources("events", "objects"), func() (string, func()) {
			defer in.beginDataLoss(time.Time{})()
			return "", in.delete(func(ctx context.Context) error { return in.js.DeleteStream(ctx, eventStream) })
		}},
		{"restore a backup", whole, in.restore},
		{"wipe a server", whole, func() (string, func()) {
			victim := in.some(in.servers)[0]
			restart := in.kill(victim)
			testkit.Check(in, os.RemoveAll(victim.disk.store()))
			return victim.name, restart
		}},
	}
}

// fill takes the last bytes of a stream with filler, and lets the stream grow first.
// Healing does nothing: the installation must go on by itself.
func (in *installation) fill(stream, subject string) (heal func()) {
	for _, size := range []int{2 << 20, 256 << 10, 16 << 10, 1 << 10, 100} {
		in.call(func(ctx context.Context) (err error) {
			for range 40 { // The dispatcher may be making space meanwhile.
				_, err = in.js.Publish(ctx, subject, make([]byte, size))
				if natsio.Full(err) && natsio.RequestRoom(ctx, in.js.Conn(), stream, int64(size)+1<<10) == nil {
					err = nil
				}
				if err != nil {
					break
				}
			}
			if natsio.Full(err) {
				return nil
			}
			return err
		})
	}
	return func() {}
}

// discardFillerDeadLetters makes space in the dead-letter stream, as a team would. It is never called between a fault and the check for progress.
func (in *installation) discardFillerDeadLetters() {
	if !in.isDLQFull {
		return
	}
	in.call(func(ctx context.Context) error {
		stream, err := natsio.Open(ctx, in.js, deadLetterStream)
		if err != nil {
			return err
		}
		return stream.Purge(ctx, jetstream.WithPurgeSubject(deadLetterFiller))
	})
	in.isDLQFull = false
	in.note("discarded the filler in the DLQ")
}

// delete removes a stream or a consumer. Healing does nothing, because the controller must create it again.
func (in *installation) delete(remove func(context.Context) error) (heal func()) {
	in.call(func(ctx context.Context) error {
		if err := remove(ctx); !errors.Is(err, jetstream.ErrStreamNotFound) && !errors.Is(err, jetstream.ErrConsumerNotFound) {
			return err
		}
		return nil
	})
	return func() {}
}

// restore copies every volume, lets the installation go on, and puts the copies back.
func (in *installation) restore() (string, func()) {
	backups, taken := in.TempDir(), time.Now()
	restart := in.kill(in.servers...)
	for _, server := range in.servers {
		testkit.Check(in, os.CopyFS(filepath.Join(backups, server.name), os.DirFS(server.disk.store())))
	}
	restart()
	in.call(in.checkRepairs)
	time.Sleep(time.Second) // The backup will lack the traffic of this second.
	return "", func() {
		in.call(in.checkRepairs)
		done := in.beginDataLoss(taken)
		restart := in.kill(in.servers...)
		for _, server := range in.servers {
			testkit.Check(in, os.RemoveAll(server.disk.store()))
			testkit.Check(in, os.CopyFS(server.disk.store(), os.DirFS(filepath.Join(backups, server.name))))
		}
		done()
		// A real restore outlasts every request. Otherwise a receiver could store an event whose large body the restore has removed.
		time.Sleep(provider.Lookup("github").Deadline)
		restart()
	}
}
