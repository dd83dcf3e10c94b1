package e2e

import (
	"flag"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/procfs"

	"github.com/hookjet/hookjet/internal/cli/simulate"
	"github.com/hookjet/hookjet/internal/provider"
	"github.com/hookjet/hookjet/test/testkit"
)

var (
	idleNamespaces = flag.Int("idle-namespaces", 200, "the number of namespaces in BenchmarkIdle")
	// An idle pull loop sends one request in the default window.
	idleWindow     = flag.Duration("idle-window", 90*time.Second, "how long BenchmarkIdle counts calls, and then how long it measures CPU time")
	releasedCommit = flag.String("released", "HEAD", "the commit with which BenchmarkIdle compares the working tree")
)

const (
	// Each namespace has subscriptionsPerKind HTTP subscriptions, and as many subscriptions that the Go package reads.
	subscriptionsPerKind = 5
	// settleTime is how long an installation gets to finish the work for its last event.
	settleTime = 40 * time.Second
	// latencySamples is the largest number of namespaces that get an event after idling.
	latencySamples = 50
	pullCall       = "CONSUMER.MSG.NEXT"
)

// BenchmarkIdle measures what an installation costs while no event arrives, and how soon it delivers the first event afterwards.
// It measures the released version and then the working tree.
func BenchmarkIdle(b *testing.B) {
	var releasedCores float64
	b.Run("Released", func(b *testing.B) {
		source := b.TempDir()
		archive := filepath.Join(b.TempDir(), "source.tar")
		runIn(b, repository, "git", "archive", "-o", archive, *releasedCommit)
		runIn(b, source, "tar", "-xf", archive)
		testkit.Check(b, os.CopyFS(filepath.Join(source, "test/e2e/testdata/idle"), os.DirFS("testdata/idle")))
		releasedCores = startIdleInstallation(b, source).measure()
	})
	b.Run("Current", func(b *testing.B) {
		if cores := startIdleInstallation(b, repository).measure(); releasedCores > 0 {
			b.ReportMetric(cores/releasedCores, "cpu-ratio")
		}
	})
}

func runIn(b *testing.B, dir string, args ...string) {
	command := exec.Command(args[0], args[1:]...)
	command.Dir = dir
	if output, err := command.CombinedOutput(); err != nil {
		b.Fatalf("%s: %v: %s", command, err, output)
	}
}

// idleInstallation is NATS, a controller, two receivers, two dispatchers, and an application for each subscription.
type idleInstallation struct {
	*installation
	b *testing.B
	// processes has the processes whose CPU time counts, by component.
	processes map[string][]*testkit.Process
	// arrivals receives the time at which an application got an event.
	arrivals chan time.Time
}

// startIdleInstallation builds the programs in a source tree and starts them. It returns when each subscription has had one event.
func startIdleInstallation(b *testing.B, source string) *idleInstallation {
	programs := b.TempDir()
	runIn(b, source, "go", "build", "-o", programs, "./cmd/hookjet", "./test/e2e/testdata/idle")
	address := testkit.FreeAddress()
	in := &idleInstallation{
		installation: &installation{apiServer: startAPIServer(b), nats: &testkit.NATS{URL: "nats://" + address}}, b: b,
		processes: map[string][]*testkit.Process{}, arrivals: make(chan time.Time, 2*subscriptionsPerKind**idleNamespaces),
	}
	sink := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { in.arrivals <- time.Now() }))
	b.Cleanup(sink.Close)

	// The released version reserves more space than a disk has.
	config := filepath.Join(programs, "nats.conf")
	settings := fmt.Appendf(nil, "listen: %q\nmax_payload: 8MB\njetstream {store_dir: %q, max_file_store: 1TB}\n", address, b.TempDir())
	testkit.Check(b, os.WriteFile(config, settings, 0o600))
	in.processes["nats"] = []*testkit.Process{launchProgram(b, testkit.BuildNATS(b), "-c", config)}
	in.js = testkit.Connect(b, in.nats.URL)
	subscriptions := in.applyTeams(sink.URL)
	in.launchPods(filepath.Join(programs, "hookjet"))
	testkit.Check(b, testkit.WaitUpTo(15*time.Minute, func() error {
		time.Sleep(5 * time.Second)
		ready := in.kubectl("get", "whe,whs", "-A", "-o", `jsonpath={.items[*].status.conditions[?(@.type=="Ready")].status}`)
		if got, want := strings.Count(ready, "True"), (1+2*subscriptionsPerKind)**idleNamespaces; got < want {
			return fmt.Errorf("%d of %d objects are Ready", got, want)
		}
		return nil
	}))
	launchProgram(b, append([]string{filepath.Join(programs, "idle"), in.nats.URL, sink.URL}, subscriptions...)...)
	for team := range *idleNamespaces {
		in.deliverOne(team)
	}
	return in
}

func teamName(team int) string { return fmt.Sprint("team-", team) }

// applyTeams creates the namespaces with their objects, and returns the subscriptions that the Go package must read.
func (in *idleInstallation) applyTeams(target string) (subscriptions []string) {
	const subscription = `---
apiVersion: hookjet.dev/v1alpha1
kind: WebhookSubscription
metadata: {name: %s, namespace: %s}
spec: {endpointRef: {name: github}%s}
`
	var manifests strings.Builder
	for team := range *idleNamespaces {
		namespace := teamName(team)
		fmt.Fprintf(&manifests, "---\napiVersion: v1\nkind: Namespace\nmetadata: {name: %s}\n", namespace)
		manifests.WriteString(githubSecret(namespace, "one", "") + githubEndpoint(namespace, "webhooks."+namespace))
		for i := range subscriptionsPerKind {
			fmt.Fprintf(&manifests, subscription, fmt.Sprint("http-", i), namespace, fmt.Sprintf(", http: {url: %q}", target))
			fmt.Fprintf(&manifests, subscription, fmt.Sprint("pull-", i), namespace, "")
			subscriptions = append(subscriptions, fmt.Sprint(namespace, "/pull-", i))
		}
	}
	_, err := in.try(manifests.String(), "create", "-f", "-")
	testkit.Check(in.b, err)
	return subscriptions
}

func (in *idleInstallation) launchPods(program string) {
	start := func(component string, flags ...string) *testkit.Process {
		process := launchProgram(in.b, slices.Concat([]string{program}, in.podArgs(component), flags)...)
		in.processes[component] = append(in.processes[component], process)
		return process
	}
	start("controller", "--replicas", "1", "--egress-allow", "127.0.0.1/32", "--public-url", "https://hooks.example.com",
		"--probe-listen", "0", "--metrics-listen", "0", "--api-listen", testkit.FreeAddress())
	for i := range 2 {
		admin := testkit.FreeAddress()
		start("dispatcher", "--admin-listen", admin)
		in.addPodOf("dispatcher", fmt.Sprint("dispatcher-", i), admin)
		listen, admin := testkit.FreeAddress(), testkit.FreeAddress()
		in.receivers = append(in.receivers, replica{start("receiver", "--listen", listen, "--admin-listen", admin), "http://" + listen, admin})
		in.addPod(fmt.Sprint("receiver-", i), admin)
	}
}

// deliverOne sends an event to a team, and returns the time from the start of the request until the last of its applications has it.
func (in *idleInstallation) deliverOne(team int) (latency time.Duration) {
	url := in.receivers[team%len(in.receivers)].url + "/hooks/" + teamName(team) + "/github"
	started := time.Now()
	response, err := simulate.Sender{Provider: provider.Lookup("github"), Secret: []byte("one"), URL: url}.Send(in.b.Context(), provider.SampleRequest{})
	if err != nil || response.Status/100 != 2 {
		in.b.Fatalf("%s: %v, %v", url, response, err)
	}
	for range 2 * subscriptionsPerKind {
		select {
		case at := <-in.arrivals:
			latency = max(latency, at.Sub(started))
		case <-time.After(2 * time.Minute):
			in.b.Fatalf("an application of %s has not got its event", teamName(team))
		}
	}
	return latency
}

// measure reports the figures, and returns the cores that hookjet and NATS use together. It measures the CPU time after it has
// counted the calls, because NATS does more work while they are counted.
func (in *idleInstallation) measure() (cores float64) {
	time.Sleep(settleTime)
	var total float64
	calls := in.countCalls()
	for _, call := range slices.Sorted(maps.Keys(calls)) {
		in.b.Logf("%s: %.1f/s", call, calls[call])
		total += calls[call]
	}
	in.b.ReportMetric(total, "calls/s")
	in.b.ReportMetric(calls[pullCall], "of-which-pulls/s")

	before := in.cpuSeconds()
	time.Sleep(*idleWindow)
	for component, after := range in.cpuSeconds() {
		used := (after - before[component]) / idleWindow.Seconds()
		in.b.ReportMetric(used, component+"-cores")
		cores += used
	}
	in.b.ReportMetric(cores, "cores")

	var latencies []time.Duration
	for team := range min(*idleNamespaces, latencySamples) {
		latencies = append(latencies, in.deliverOne(team))
		time.Sleep(200 * time.Millisecond)
	}
	slices.Sort(latencies)
	in.b.ReportMetric(latencies[len(latencies)/2].Seconds()*1000, "first-event-median-ms")
	in.b.ReportMetric(slices.Max(latencies).Seconds()*1000, "first-event-max-ms")
	in.b.ReportMetric(0, "ns/op")
	return cores
}

// countCalls returns the calls per second that all clients make to the JetStream API, by the name of the call.
func (in *idleInstallation) countCalls() map[string]float64 {
	var mu sync.Mutex
	calls := map[string]float64{}
	observer := testkit.Must(in.js.Conn().Subscribe("$JS.API.>", func(m *nats.Msg) {
		call, _, _ := strings.Cut(strings.TrimPrefix(m.Subject, "$JS.API."), "HOOKJET_")
		mu.Lock()
		defer mu.Unlock()
		calls[strings.TrimSuffix(call, ".")] += 1 / idleWindow.Seconds()
	}))
	time.Sleep(*idleWindow)
	if testkit.Must(observer.Dropped()) > 0 {
		in.b.Fatal("some calls were not counted")
	}
	testkit.Check(in.b, observer.Unsubscribe())
	mu.Lock()
	defer mu.Unlock()
	return maps.Clone(calls)
}

func (in *idleInstallation) cpuSeconds() map[string]float64 {
	seconds := map[string]float64{}
	for component, processes := range in.processes {
		for _, process := range processes {
			seconds[component] += testkit.Must(testkit.Must(procfs.NewProc(process.PID())).Stat()).CPUTime()
		}
	}
	return seconds
}
