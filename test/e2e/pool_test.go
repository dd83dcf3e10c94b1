package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/internal/provider"
	"github.com/hookjet/hookjet/test/testkit"
)

// startPooled starts `hookjet dev` on a NATS that can store 30Mi. The guarantees of each namespace add up to almost 10Mi.
func startPooled(t *testing.T, natsConfig string, args ...string) *devProcess {
	url := testkit.StartConfiguredNATS(t, natsConfig).URL
	pooled := []string{"--nats-url", url, "--stream-max-bytes", "64Mi", "--stream-guaranteed-bytes", "1Mi", "--duplicate-window", "1s"}
	return startDevProcess(t, url, append(pooled, args...)...)
}

const serverOf30Mi = "jetstream {max_file_store: 30MB}"

func teamEndpoint(namespace string) string {
	return githubSecret(namespace, "secret", "") + githubEndpoint(namespace, namespace+".github")
}

// postSized sends one event of about the given size to a namespace's endpoint, and expects a status.
func (s *devProcess) postSized(namespace, secret string, bytes, want int) error {
	sender := &installation{apiServer: &apiServer{t: s.t}, receivers: []replica{s.replica}}
	return sender.post(namespace, secret, provider.SampleRequest{Body: fmt.Appendf(nil, `{"padding":"%s"}`, strings.Repeat(" ", bytes))}, want)
}

// reserved returns the reservation of the events of the namespace shop.
func (s *devProcess) reserved() int64 {
	return testkit.Stream(s.t, s.js, "HOOKJET_shop").CachedInfo().Config.MaxBytes
}

func (s *devProcess) expectNoDeadLetters() {
	s.t.Helper()
	if count := testkit.Stream(s.t, s.js, "HOOKJET_DLQ_shop").CachedInfo().State.Msgs; count > 0 {
		s.t.Errorf("there are %d dead letters", count)
	}
}

func TestAFloodTakesThePoolAndLeavesEveryGuarantee(t *testing.T) {
	t.Parallel()
	s := startPooled(t, serverOf30Mi, "--volume-bytes", "32Mi")
	s.apply(true, teamEndpoint("quiet"))
	s.awaitOutput("Endpoint quiet/github is Ready")
	s.awaitOutput("Subscription shop/app is Paused")
	streams := testkit.Must(natsio.StreamsOn(t.Context(), s.js, ""))
	if streams = slices.DeleteFunc(streams, func(name string) bool { return !strings.Contains(name, "quiet") }); len(streams) != 4 { // Events, dead letters, advisories and the quarantine.
		t.Errorf("an idle namespace has the streams %v", streams)
	}

	s.storeUntilRefused()
	if s.stored < 400 { // That is eight times the guarantee.
		t.Fatalf("a request was refused after %d events", s.stored)
	}
	s.awaitOutput("cannot grow to its limit of 64Mi, because the shared pool is used up")
	for range 45 { // That is nine tenths of the guarantee.
		testkit.Check(t, s.postSized("quiet", "secret", 20_000, 200))
	}
	testkit.Check(t, s.postSized("quiet", "wrong", 20_000, 401))
	if kept := testkit.Stream(t, s.js, "HOOKJET_QUARANTINE_quiet").CachedInfo().State.Msgs; kept != 1 {
		t.Errorf("the quarantine has %d requests", kept)
	}
	s.expectNoDeadLetters()

	// The acknowledged events of the flood give way to another backlog.
	flooded := s.reserved()
	s.apply(false, teamEndpoint("quiet"))
	s.awaitDelivered(0)
	for range 30 {
		testkit.Eventually(t, func() error { return s.postSized("quiet", "secret", 100_000, 200) })
	}
	if now := s.reserved(); now > flooded-2<<20 {
		t.Errorf("the flooded stream still reserves %d of %d bytes", now, flooded)
	}
	s.store(20)
	s.expectNoDeadLetters()
}

func TestGuaranteesThatDoNotFitAreRefusedWithTheFigures(t *testing.T) {
	t.Parallel()
	s := startPooled(t, serverOf30Mi, "--volume-bytes", "32Mi", "--namespaces", `{"large":{"guaranteedBytes":"16Mi"}}`)
	s.apply(false, teamEndpoint("large"))
	s.awaitOutput("this namespace needs 32Mi more on each server, and the other guarantees leave less than that of the 30Mi")
	for _, name := range testkit.Must(natsio.StreamsOn(t.Context(), s.js, "")) {
		if strings.Contains(name, "large") {
			t.Errorf("the refused namespace has the stream %s", name)
		}
	}
}

func TestThePoolGivesWayToANewGuaranteeOnANATSOfUnknownSize(t *testing.T) {
	t.Parallel()
	s := startPooled(t, serverOf30Mi, "--namespaces", `{"late":{"guaranteedBytes":"4Mi"}}`)
	s.store(1)
	// The test sets the reservation itself, because a growth that NATS refuses would reveal the capacity too early.
	grown := testkit.Stream(t, s.js, "HOOKJET_shop").CachedInfo().Config
	grown.MaxBytes = 23 << 20
	testkit.Must(s.js.UpdateStream(t.Context(), grown))
	s.store(700)
	s.awaitDelivered(0)
	s.apply(false, teamEndpoint("late"))
	s.awaitOutput("Endpoint late/github is Ready")
	if reserved := s.reserved(); reserved >= grown.MaxBytes {
		t.Errorf("the stream still reserves %d bytes", reserved)
	}
	s.store(20)
	s.expectNoDeadLetters()
}

func TestStreamsGrowInAnAccountThatRequiresMaxBytes(t *testing.T) {
	t.Parallel()
	s := startPooled(t, "accounts {A {jetstream {max_file: 128MB, max_bytes_required: true}, users: [{user: any}]}}\nno_auth_user: any")
	s.store(1)
	for range 150 {
		testkit.Check(t, s.storeNext())
	}
	s.audit()
	testkit.Check(t, s.postSized("shop", "secret", 9<<20, 200)) // The body store is created, and then grows.
	testkit.Check(t, s.postSized("shop", "wrong", 100, 401))
	testkit.Eventually(t, func() error {
		if counts, err := natsio.Counts(t.Context(), s.js, "HOOKJET_REQUESTS_shop", ">"); len(counts) == 0 {
			return errors.Join(errors.New("the first rejected request is not logged"), err)
		}
		return nil
	})
}

func TestLoweringALimitRemovesOnlyAcknowledgedEvents(t *testing.T) {
	t.Parallel()
	s := startPooled(t, serverOf30Mi)
	s.apply(true)
	s.awaitOutput("Subscription shop/app is Paused")
	s.store(200)
	s.Kill()
	s.replica = launchReplica(t, "dev", "-f", s.manifest, "--nats-url", s.js.Conn().ConnectedUrl(), "--stream-max-bytes", "1Mi",
		"--duplicate-window", "1s", "--log-level", "info")
	s.awaitReady(t)
	s.awaitOutput("Endpoint shop/github is Ready")
	s.storeUntilRefused()
	s.awaitOutput("its limit was lowered to 1Mi")
	if stored := testkit.Stream(t, s.js, "HOOKJET_shop").CachedInfo().State.Msgs; stored != uint64(s.stored) {
		t.Errorf("the stream has %d of %d events", stored, s.stored)
	}
	s.expectNoDeadLetters()

	s.apply(false)
	s.awaitDelivered(0)
	testkit.Eventually(t, func() error {
		if reserved := s.reserved(); reserved != 1<<20 {
			return fmt.Errorf("the stream reserves %d bytes", reserved)
		}
		return nil
	})
}
