package pool

import (
	"slices"
	"sort"
)

const (
	// headroomDivisor divides the capacity to give the part that only guarantees and the ledger may use. A new namespace gets its
	// streams from it at once, and the pool then gives back the same amount.
	headroomDivisor = 16
	// quarantineDivisor divides the capacity to give the most that all quarantines together may take from the pool.
	quarantineDivisor = 8
	// stepDivisor divides a reservation to give the smallest change that is worth a write to NATS.
	stepDivisor = 32
	// MinReservation keeps a reservation above 0, which would mean no limit to NATS.
	MinReservation = 1 << 10
)

// Next returns the reservation that each stream should have next, by name. Each result assumes that no other stream grows at the
// same time. A reservation that is far too large is lowered only if the pool is short, or if trimUnused is true.
func (p Pool) Next(trimUnused bool) map[string]int64 {
	next := make(map[string]int64, len(p.Claims))
	for name, c := range p.Claims {
		next[name] = c.desired(trimUnused)
	}
	if p.Capacity > 0 {
		for _, claims := range p.byServer() {
			limitTo(next, claims, p.Capacity-p.Capacity/headroomDivisor)
			quarantines := slices.DeleteFunc(claims, func(c namedClaim) bool { return !c.IsQuarantine })
			limitTo(next, quarantines, usageOf(quarantines).Guaranteed+p.Capacity/quarantineDivisor)
		}
	}
	for name, c := range p.Claims {
		next[name] = c.stepTowards(next[name])
	}
	return next
}

// WantsMore reports whether the stream should grow. It grows when it is two thirds full, so that the space is there before a write
// needs it, and before a dispatcher starts to retire events.
func (c Claim) WantsMore() bool {
	isTight := (c.Used+c.Needed)*3/2 > c.Reserved || c.Reserved < c.Guaranteed
	return isTight && c.wanted() > c.Reserved
}

// wanted returns the reservation that would suit the stream if the pool had no end.
func (c Claim) wanted() int64 {
	switch {
	case c.Limit == 0:
		return c.Reserved
	case c.IsReleased() && c.Needed == 0: // It needs free space only for replays and for the last dead letters.
		return max(min(c.Used, c.Limit), MinReservation)
	default:
		return min(max((c.Used+c.Needed)*7/4, c.Guaranteed), c.Limit)
	}
}

// desired is like wanted, but keeps a reservation that is good enough.
func (c Claim) desired(trimUnused bool) int64 {
	if c.WantsMore() || c.Reserved > c.Limit || trimUnused && (c.IsReleased() || c.Reserved > 2*c.wanted()) {
		return c.wanted()
	}
	return c.Reserved
}

// limitTo lowers the next reservations of some claims, so that they fit into a budget. If they do not fit as they are, every claim may
// have the same amount above its guarantee, so those that hold the most give way first.
func limitTo(next map[string]int64, claims []namedClaim, budget int64) {
	total := func(reservationOf func(namedClaim) int64) (sum int64) {
		for _, c := range claims {
			sum += reservationOf(c)
		}
		return sum
	}
	if total(func(c namedClaim) int64 { return max(next[c.name], c.Reserved) }) <= budget {
		return
	}
	share := int64(sort.Search(int(budget), func(share int) bool {
		return total(func(c namedClaim) int64 { return c.withShare(int64(share) + 1) }) > budget
	}))
	free := max(budget-usageOf(claims).Reserved, 0)
	for _, c := range claims {
		if !c.IsLedger {
			next[c.name] = min(next[c.name], c.withShare(share), max(c.Reserved+free, c.Guaranteed))
		}
	}
}

// withShare returns the reservation of a stream that may take a given amount from the pool.
func (c Claim) withShare(share int64) int64 {
	if c.Limit == 0 || c.IsReleased() || c.IsLedger {
		return c.wanted()
	}
	return min(c.wanted(), c.Guaranteed+share)
}

// stepTowards returns the next reservation on the way to a target.
//
// A reservation is never lowered below the stored events, and an eighth more is left for new ones. The stream is then nearly full,
// so a dispatcher retires its acknowledged events, and the next step can lower the reservation further. If no event can retire, the
// stream fills up, and only then do its senders get 503.
func (c Claim) stepTowards(target int64) int64 {
	switch {
	case target >= c.Reserved, c.IsReleased():
	case c.DropsOldest:
		target = min(max(target, c.Used*7/8), c.Reserved)
	default:
		target = min(max(target, c.Used*9/8+c.Needed), c.Reserved)
	}
	isSmall := max(target-c.Reserved, c.Reserved-target) < c.Reserved/stepDivisor
	if isSmall && target != c.Guaranteed && target != c.Limit && c.HasRoom() {
		return c.Reserved
	}
	return target
}
