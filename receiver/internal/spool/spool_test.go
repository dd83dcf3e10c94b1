package spool_test

import (
	"crypto/rand"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/hookjet/hookjet/receiver/internal/spool"
	"github.com/hookjet/hookjet/test/testkit"
)

func open(t *testing.T, root string, limit int64) *spool.Spool {
	s := spool.New(root, limit)
	testkit.Check(t, s.Open())
	t.Cleanup(s.Close)
	return s
}

func add(s *spool.Spool, content string, at int64) *spool.Entry {
	return testkit.Must(s.Add(spool.ID{Namespace: "shop", Endpoint: "github", Digest: content}, time.Unix(at, 0), []byte(content), 1))
}

func expectWaiting(t *testing.T, s *spool.Spool, want ...string) {
	t.Helper()
	var got []string
	for _, entry := range slices.Concat(s.Waiting()...) {
		got = append(got, string(testkit.Must(s.Read(entry))))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestARequestWaitsOnceAndOnlyWhenNoHandlerHoldsIt(t *testing.T) {
	s := open(t, t.TempDir(), 1<<20)
	first, retry, stored := add(s, "a", 2), add(s, "a", 3), add(s, "c", 4)
	s.Release(add(s, "b", 1))
	s.Release(first)
	s.Remove(stored)
	expectWaiting(t, s, "b")
	s.Release(retry)
	expectWaiting(t, s, "b", "a")
}

func TestAProcessTakesOverTheRequestsOfEndedProcessesOnly(t *testing.T) {
	root := t.TempDir()
	running, killed := open(t, root, 1<<20), open(t, root, 1<<20)
	running.Release(add(running, "running", 1))
	add(killed, "late", 3)
	add(killed, "early", 2)
	killed.Close()
	expectWaiting(t, open(t, root, 1<<20), "early", "late")
	expectWaiting(t, running, "running")
}

func TestANamespaceThatFillsTheSpoolLeavesTheOthersTheirShares(t *testing.T) {
	const blocks, namespaces = 64, 4
	s := open(t, t.TempDir(), blocks*4<<10)
	fill := func(namespace string) (count int) {
		for ; ; count++ {
			_, err := s.Add(spool.ID{Namespace: namespace, Endpoint: "github", Digest: rand.Text()}, time.Now(), []byte("x"), namespaces)
			if errors.Is(err, spool.ErrFull) {
				return count
			}
			testkit.Check(t, err)
		}
	}
	if got := []int{fill("a"), fill("b"), fill("c"), fill("d"), fill("new")}; !slices.Equal(got, []int{40, 8, 8, 8, 0}) {
		t.Errorf("the namespaces got %v blocks", got)
	}
}
