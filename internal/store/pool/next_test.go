package pool_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/hookjet/hookjet/internal/store/pool"
	"github.com/hookjet/hookjet/internal/store/streammeta"
	"github.com/hookjet/hookjet/test/testkit"
)

const mi = 1 << 20

func claim(guaranteed, limit, used, reserved int64, servers ...string) pool.Claim {
	if servers == nil {
		servers = []string{"a"}
	}
	return pool.Claim{Size: streammeta.Size{Guaranteed: guaranteed * mi, Limit: limit * mi}, Used: used * mi, Reserved: reserved * mi, Servers: servers}
}

func TestNext(t *testing.T) {
	quarantine := func(c pool.Claim) pool.Claim { c.IsQuarantine = true; return c }
	ledger := func(c pool.Claim) pool.Claim { c.IsLedger = true; return c }
	writing := func(c pool.Claim, needed int64) pool.Claim { c.Needed = needed * mi; return c }
	log := func(c pool.Claim) pool.Claim { c.DropsOldest = true; return c }
	for name, test := range map[string]struct {
		capacity   int64
		trimUnused bool
		claim      pool.Claim
		others     []pool.Claim
		want       int64
	}{
		"a half-full stream keeps its size":        {1600, false, claim(64, 1000, 32, 64), nil, 64},
		"a stream grows before it is full":         {1600, false, claim(64, 1000, 48, 64), nil, 84},
		"growth ends at the limit":                 {1600, false, claim(64, 70, 60, 64), nil, 70},
		"an unknown capacity does not stop growth": {0, false, claim(64, 9000, 4000, 4000), nil, 7000},
		"growth leaves the headroom":               {1600, false, claim(64, 9000, 1000, 1000), []pool.Claim{claim(64, 100, 0, 64)}, 1436},
		"a guarantee may use the headroom":         {1600, false, claim(64, 100, 0, 8), []pool.Claim{claim(64, 9000, 1492, 1492)}, 64},
		"only free space is given out":             {1600, false, claim(64, 1000, 60, 64), []pool.Claim{claim(64, 9000, 1420, 1420)}, 80},
		"a full server stops only its own streams": {1600, false, claim(64, 1000, 60, 64), []pool.Claim{claim(64, 9000, 1500, 1500, "b")}, 105},
		"the fullest of its servers counts":        {1600, false, claim(64, 1000, 60, 64, "a", "b"), []pool.Claim{claim(64, 9000, 1500, 1500, "b")}, 64},
		"the largest stream gives way in steps":    {1600, false, claim(64, 9000, 800, 1200), []pool.Claim{claim(800, 800, 0, 800)}, 900},
		"a log gives way without retirement":       {1600, false, log(claim(64, 9000, 800, 800)), []pool.Claim{claim(1000, 1000, 0, 1000)}, 700},
		"unused space stays for a while":           {1600, false, claim(64, 1000, 1, 512), nil, 512},
		"unused space goes back":                   {1600, true, claim(64, 1000, 1, 512), nil, 64},
		"a short pool takes unused space at once":  {1600, false, claim(64, 1000, 1, 512), []pool.Claim{claim(1000, 1000, 0, 1000)}, 64},
		"a lowered limit leaves the stored events": {1600, false, claim(10, 10, 80, 512), nil, 90},
		"a released stream keeps what it holds":    {1600, true, claim(0, 1000, 3, 64), nil, 3},
		"a released stream grows for a write":      {1600, false, writing(claim(0, 1000, 3, 3), 1), nil, 7},
		"a large write leaves free space":          {1600, false, writing(claim(16, 1000, 0, 16), 16), nil, 28},
		"the ledger may use the headroom":          {1600, false, ledger(claim(64, 9000, 60, 64)), []pool.Claim{claim(64, 9000, 1436, 1436)}, 105},
		"quarantines share an eighth":              {1600, false, quarantine(claim(4, 256, 100, 100)), []pool.Claim{quarantine(claim(4, 256, 108, 108))}, 100},
	} {
		p := pool.Pool{Capacity: test.capacity * mi, Claims: map[string]pool.Claim{"tested": test.claim}}
		for i, other := range test.others {
			p.Claims[fmt.Sprint(i)] = other
		}
		if got := p.Next(test.trimUnused)["tested"]; got != test.want*mi {
			t.Errorf("%s: got %.1fMi, want %dMi", name, float64(got)/mi, test.want)
		}
	}
}

// The streams write and retire at random, and the pool changes one reservation at a time, as the dispatchers do.
func TestNoOrderOfWritesBreaksABound(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		p := pool.Pool{Capacity: 1600 * mi, Claims: map[string]pool.Claim{}}
		for i := range rapid.IntRange(1, 12).Draw(t, "streams") {
			guaranteed := rapid.Int64Range(1, 100).Draw(t, "guaranteed")
			p.Claims[fmt.Sprint(i)] = claim(guaranteed, guaranteed+rapid.Int64Range(0, 2000).Draw(t, "above"), 0, guaranteed)
		}
		for range 200 {
			name := rapid.SampledFrom(slices.Sorted(maps.Keys(p.Claims))).Draw(t, "stream")
			c := p.Claims[name]
			c.Used = c.Reserved / 8 * rapid.SampledFrom([]int64{0, 4, 7, 8, 8, 8}).Draw(t, "eighths")
			p.Claims[name] = c
			c.Reserved = p.Next(rapid.Bool().Draw(t, "trim"))[name]
			p.Claims[name] = c
			if c.Reserved < max(c.Guaranteed, c.Used) || c.Reserved > c.Limit || p.Fullest().Reserved > 1500*mi {
				t.Fatalf("stream %s has %+v, and the pool has %+v", name, c, p.Fullest())
			}
		}
	})
}
