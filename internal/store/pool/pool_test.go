package pool_test

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/store/pool"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

func TestAStreamThatDoesNotRespondKeepsItsSpaceAndThatOfItsDeferredStreams(t *testing.T) {
	deadLetters := jetstream.StreamConfig{Name: wire.DeadLetterStream("shop"), MaxBytes: 16 * mi, Metadata: map[string]string{}}
	streammeta.RecordDeferred(deadLetters, []jetstream.StreamConfig{
		{Name: "BODIES", MaxBytes: 32 * mi, Metadata: map[string]string{wire.MetaNamespace: "shop"}},
	})
	p := pool.Of(natsio.Listing{deadLetters.Name: {Config: deadLetters}}).Updated(natsio.Listing{deadLetters.Name: nil})
	if usage := p.Fullest(); usage.Reserved != 48*mi || usage.Deferred != 32*mi {
		t.Errorf("while the stream does not respond: got %+v", usage)
	}
	if p = p.Updated(natsio.Listing{}); len(p.Claims) > 0 {
		t.Errorf("after the stream is deleted: got %+v", p.Claims)
	}
}

func TestTheLimitOfAnAccountCountsTheStreamsOfAllServers(t *testing.T) {
	p := pool.Pool{Claims: map[string]pool.Claim{"A": claim(1, 9, 0, 2, "a", "b"), "B": claim(1, 9, 0, 3, "c", "d")}}
	for isAccountLimit, want := range map[bool]int64{false: 3 * mi, true: 5 * mi} {
		if p.IsAccountLimit = isAccountLimit; p.Fullest().Reserved != want {
			t.Errorf("with IsAccountLimit %t: got %d, want %d", isAccountLimit, p.Fullest().Reserved, want)
		}
	}
}
