package ledger

import (
	"errors"
	"testing"
	"time"

	"github.com/hookjet/hookjet/test/testkit"
)

func TestAQuietStreamStaysCurrentThroughListingsAlone(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	config := testkit.Stream(t, f.js, stream).CachedInfo().Config
	config.Duplicates = 400 * time.Millisecond
	testkit.Must(f.js.UpdateStream(t.Context(), config))
	f.store("shop", 0, 3)
	streamLedger := f.open()
	testkit.AwaitOnlyListings(t, f.js.Conn(), 3)
	quietAt := time.Now()
	testkit.AwaitOnlyListings(t, f.js.Conn(), 3)
	if !streamLedger.state.Load().completeAt.After(quietAt) {
		t.Error("the listings do not keep the ledger current")
	}

	f.store("shop", 3, 4)
	testkit.Eventually(t, func() error {
		if streamLedger.size() < 4 {
			return errors.New("the ledger has not read the new event")
		}
		return nil
	})
}
