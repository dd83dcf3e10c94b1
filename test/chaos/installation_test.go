//go:build chaos && linux

package chaos

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/internal/control/credentials"
	"github.com/hookjet/hookjet/internal/natsconn"
	"github.com/hookjet/hookjet/test/testkit"
	"github.com/hookjet/hookjet/test/testkit/standin"
)

const (
	namespace        = "shop"
	eventStream      = "HOOKJET_shop"
	deadLetterStream = "HOOKJET_DLQ_shop"
	// window is the streams' duplicate window. It is short, so that outages outlast it.
	window      = 6 * time.Second
	maxNATSSkew = time.Second
)

// installation is an installation in which every connection goes through a link that can fail.
type installation struct {
	testing.TB
	programs
	network
	objects
	random  *rand.Rand
	history *history
	// js is the test's own connection to NATS. No fault affects it.
	js jetstream.JetStream
	// tls has the files of the one certificate that the receivers and NATS use.
	tls struct{ ca, certificate, key string }

	servers, receivers, dispatchers, workers, controllers []*process
	kubernetes                                            *link
	application                                           *application
	// github sends the events that are sent once, and serves the API for their backfill.
	github *standin.GitHub
	// handledLog is the file in which the workers list what they have handled.
	handledLog *os.File

	injected int
	// healedAt is when the last fault ended.
	healedAt time.Time
	// isDLQFull means that the dead-letter stream still holds the filler of a fault.
	isDLQFull bool
	// wasBucketDeleted means that backfill has lost its place. dispatcherSkew is the largest error that a dispatcher's clock has had.
	wasBucketDeleted bool
	dispatcherSkew   time.Duration
	// consumersBefore has each subscriber's consumer as it was before this round's fault deleted an object.
	consumersBefore map[string]*jetstream.ConsumerInfo
}

func newInstallation(t testing.TB, built programs, random *rand.Rand, controllerFlags ...string) *installation {
	in := &installation{TB: t, programs: built, random: random, history: newHistory()}
	files := testkit.Files(t, testkit.Must(credentials.NewCertificate("127.0.0.1")))
	in.tls.ca = filepath.Join(files, credentials.CAKey)
	in.tls.certificate = filepath.Join(files, credentials.CertificateKey)
	in.tls.key = filepath.Join(files, credentials.PrivateKey)

	in.startNATS()
	kubeconfig := in.startKubernetes()
	in.createObjects(in.startApplication(), in.startProviderAPI())
	start := func(name, admin string, args ...string) *process {
		args = append(args, "--kubeconfig", kubeconfig, "-n", "default", "--nats-url", in.natsURLFor(name), "--nats-ca", in.tls.ca)
		return in.start(name, admin, append([]string{in.hookjet}, args...)...)
	}
	admin := testkit.FreeAddress()
	in.controllers = []*process{start("controller", admin, append([]string{
		"controller", "--leader-elect=false", "--probe-listen", admin, "--metrics-listen", "0", "--api-listen", testkit.FreeAddress(),
		"--duplicate-window", window.String(), "--stream-max-bytes", "64Mi", "--egress-allow", "127.0.0.1/32",
	}, controllerFlags...)...)}
	in.restartOnExit(in.controllers[0])
	for i := range 2 {
		listen, admin, name := testkit.FreeAddress(), testkit.FreeAddress(), fmt.Sprint("receiver ", i)
		receiver := start(name, admin, "receiver", "--listen", listen, "--admin-listen", admin,
			"--tls-cert", in.tls.certificate, "--tls-key", in.tls.key, "--spool-dir", in.TempDir())
		receiver.url = "https://" + in.connect("the senders to "+name, listen)[0] + "/hooks/" + namespace + "/"
		in.receivers = append(in.receivers, receiver)
		admin = testkit.FreeAddress()
		in.dispatchers = append(in.dispatchers, start(fmt.Sprint("dispatcher ", i), admin, "dispatcher", "--admin-listen", admin))
	}
	in.startWorkers()
	in.call(in.checkRepairs)
	return in
}

// startNATS starts three servers. They do not advertise their addresses, because clients could then bypass the links.
func (in *installation) startNATS() {
	const count = 3
	var peers []string
	for range count {
		in.natsAddresses, peers = append(in.natsAddresses, testkit.FreeAddress()), append(peers, testkit.FreeAddress())
	}
	routes := make([][]string, count)
	for i := range count {
		other := (i + 1) % count
		through := in.connect(fmt.Sprintf("nats %d and nats %d", i, other), peers[other], peers[i])
		in.routes = append(in.routes, in.links[len(in.links)-1])
		routes[i], routes[other] = append(routes[i], "tls://"+through[0]), append(routes[other], "tls://"+through[1])
	}
	pod := natsPod(in)
	tls := fmt.Sprintf("tls {cert_file: %q, key_file: %q, ca_file: %q}", in.tls.certificate, in.tls.key, in.tls.ca)
	for i := range count {
		disk, config, monitor := in.mountDisk(), filepath.Join(in.TempDir(), "nats.conf"), testkit.FreeAddress()
		testkit.Check(in, os.WriteFile(config, fmt.Appendf(nil, `server_name: n%d, listen: %q, http: %q, max_payload: %d, %s
jetstream {store_dir: %q, max_file_store: %d, sync_interval: always}
cluster {name: chaos, listen: %q, advertise: %q, no_advertise: true, routes: [%s], %s}`,
			i, in.natsAddresses[i], monitor, maxPayload, tls,
			disk.store(), diskSize*15/16,
			peers[i], testkit.FreeAddress(), strings.Join(routes[i], ", "), tls), 0o600))
		server := in.start(fmt.Sprint("nats ", i), monitor, in.nats, "-c", config)
		server.disk = disk
		in.restartOnExit(server)
		in.restartOnFailedProbes(server, pod)
		in.servers = append(in.servers, server)
	}
	direct := natsconn.Config{URL: strings.Join(in.natsAddresses, ","), CAFile: in.tls.ca}
	in.js = testkit.Must(natsconn.Connect(direct, "chaos", slog.New(slog.DiscardHandler)))
	in.Cleanup(in.js.Conn().Close)
}

func (in *installation) natsURLFor(name string) string {
	return strings.Join(in.connect(name+" to NATS", in.natsAddresses...), ",")
}

// note adds a line with the time to the test's log.
func (in *installation) note(words ...any) {
	in.Helper()
	in.Log(time.Now().Format("15:04:05.000"), strings.TrimSpace(fmt.Sprintln(words...)))
}

// call retries one of the test's own steps through elections, and ends the test if the step keeps failing.
func (in *installation) call(try func(context.Context) error) {
	in.Helper()
	testkit.Check(in, in.retryUntil(time.Now().Add(2*time.Minute), try))
}

// retryUntil gives each try a short time, and returns the last error once the deadline has passed. It logs a long wait.
func (in *installation) retryUntil(deadline time.Time, try func(context.Context) error) error {
	for logged := time.Now(); ; {
		ctx, cancel := context.WithTimeout(in.Context(), 3*time.Second)
		err := try(ctx)
		cancel()
		if err == nil || time.Now().After(deadline) {
			return err
		}
		if time.Since(logged) > 10*time.Second {
			in.note("still waiting:", err)
			logged = time.Now()
		}
		time.Sleep(250 * time.Millisecond)
	}
}
