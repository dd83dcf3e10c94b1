package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/control/credentials"
	"github.com/hookjet/hookjet/internal/store/ledger"
	"github.com/hookjet/hookjet/test/testkit"
	"github.com/hookjet/hookjet/test/testkit/load"
)

const secret = "bench"

// smallGuarantee is so small that a stream grows several times in one sample.
const smallGuarantee = 4 << 20

// receiverProcess is a running receiver, either hookjet or the baseline, and the stream that it publishes to.
type receiverProcess struct {
	*testkit.Process
	servers       *natsServers
	stream, admin string
	plan          load.Plan
	grows         bool
}

// environment has the NATS servers and the temporary directory of a cell.
type environment struct {
	cell
	dir     string
	servers *natsServers
}

func (s environment) newProcess(stream, path string, args ...string) *receiverProcess {
	plan := load.Plan{Secret: secret, Connections: s.connections, BodySize: s.bodySize, Resend: s.repeats}
	plan.URLs = []string{map[bool]string{false: "http://", true: "https://"}[s.tls] + path}
	return &receiverProcess{Process: &testkit.Process{Args: args, Output: &testkit.Log{}}, servers: s.servers, stream: stream, plan: plan}
}

// certificateFiles writes a new certificate and its key, and returns the two paths. It returns nil for plain HTTP.
func (s environment) certificateFiles() ([]string, error) {
	if !s.tls {
		return nil, nil
	}
	data, err := credentials.NewCertificate("127.0.0.1")
	files := []string{filepath.Join(s.dir, rand.Text()), filepath.Join(s.dir, rand.Text())}
	return files, errors.Join(err,
		os.WriteFile(files[0], data[credentials.CertificateKey], 0o600), os.WriteFile(files[1], data[credentials.PrivateKey], 0o600))
}

func (s environment) baseline() (*receiverProcess, error) {
	address := testkit.FreeAddress()
	files, err := s.certificateFiles()
	args := append([]string{os.Args[0], baselineCommand, address, s.servers.url, fmt.Sprint(s.nats.replicas)}, files...)
	return s.newProcess(baselineStream, address+"/hooks/bench/github-0", args...), err
}

func (s environment) hookjet(namespace string, endpoints int) (*receiverProcess, error) {
	address, admin, file := testkit.FreeAddress(), testkit.FreeAddress(), filepath.Join(s.dir, namespace+".yaml")
	c := s.newProcess(wire.EventStream(namespace), address, builtProgram("hookjet"), "dev", "-f", file,
		"--listen", address, "--admin-listen", admin, "--data-dir", filepath.Join(s.dir, namespace),
		"--nats-url", s.servers.url, "--replicas", fmt.Sprint(s.nats.replicas), "--log-level", "info")
	manifests := fmt.Appendf(nil,
		"{apiVersion: v1, kind: Secret, metadata: {name: github, namespace: %s}, stringData: {current: %s}}\n", namespace, secret)
	for i := range max(endpoints, 1) {
		manifests = fmt.Appendf(manifests,
			"---\n{apiVersion: hookjet.dev/v1alpha1, kind: WebhookEndpoint, metadata: {name: github-%d, namespace: %s}, "+
				"spec: {provider: github, secretRefs: [{name: github, key: current}], target: {subject: %[2]s.github-%[1]d}}}\n", i, namespace)
		c.plan.Paths = append(c.plan.Paths, wire.EndpointPath(namespace, fmt.Sprint("github-", i)))
	}
	files, err := s.certificateFiles()
	c.admin, c.grows = admin, s.grows
	if s.grows {
		c.Args = append(c.Args, "--stream-max-bytes", "16Gi", "--stream-guaranteed-bytes", fmt.Sprint(smallGuarantee))
	}
	if files != nil {
		c.Args = append(c.Args, "--tls-cert", files[0], "--tls-key", files[1])
	}
	return c, errors.Join(err, os.WriteFile(file, manifests, 0o600))
}

// start starts the process, fills its ledger with the given number of ids, and warms it up.
func (c *receiverProcess) start(ctx context.Context, ids int) error {
	if err := cmp.Or(c.Start(), c.servers.leadFromFirst(ctx, c.stream)); err != nil {
		return err
	}
	if c.admin != "" {
		if err := c.awaitReady(ctx); err != nil {
			return err
		}
	}
	if ids > 0 {
		c.Kill()
		if err := cmp.Or(c.fillLedger(ctx, ids), c.Start(), c.awaitReady(ctx)); err != nil {
			return err
		}
		metrics, err := testkit.Get("http://" + c.admin + "/metrics")
		if !strings.Contains(metrics, fmt.Sprintf("hookjet_ledger_ids{stream=%q} 1.0", c.stream)) {
			return errors.Join(errors.New("the ledger did not load the ids"), err)
		}
	}
	return retry(ctx, func() error { _, err := c.takeSample(ctx, 700*time.Millisecond, 0); return err })
}

func (c *receiverProcess) awaitReady(ctx context.Context) error {
	return retry(ctx, func() error { _, err := testkit.Get("http://" + c.admin + "/readyz"); return err })
}

// fillLedger writes full ledger pages with at least the given number of random ids. Their events appear to be a day old and retired.
func (c *receiverProcess) fillLedger(ctx context.Context, ids int) error {
	count := ledger.PageEnd(uint64(ids))
	stream, err := c.servers.js.Stream(ctx, c.stream)
	if err != nil {
		return err
	}
	if err := stream.Purge(ctx, jetstream.WithPurgeSequence(count+1)); err != nil {
		return err
	}
	return ledger.Seed(ctx, c.servers.js, c.stream, count, func(uint64) (fingerprint ledger.Fingerprint, _ time.Time) {
		rand.Read(fingerprint[:])
		return fingerprint, time.Now().Add(-24 * time.Hour)
	})
}

// builtProgram returns the path of a program that `make bench` built in the same directory as this program.
func builtProgram(name string) string { return filepath.Join(filepath.Dir(os.Args[0]), name) }
