// Package doctor implements the checks of `hookjet doctor`. It checks an installation's objects, pods, NATS servers and
// streams, and describes each result in plain words.
package doctor

import (
	"context"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/internal/control/converge"
)

// Level is the severity of a finding.
type Level string

// These are the levels. Fail means that events are refused or at risk now.
const (
	OK   Level = "ok"
	Warn Level = "warn"
	Fail Level = "FAIL"
)

// Finding is the result of one check.
type Finding struct {
	Level   Level  `json:"level"`
	Check   string `json:"check"`
	Message string `json:"message"`
}

// Installation holds the connections and settings that the checks need. They are the same as the controller's.
type Installation struct {
	JS jetstream.JetStream
	// System is a connection to the NATS system account. It is nil if hookjet does not manage the NATS servers.
	System    *nats.Conn
	Kube      client.Reader
	Namespace string
	Policy    converge.Policy
}

// checker runs the checks and collects their findings.
type checker struct {
	Installation
	findings []Finding
}

// Check runs all checks and returns their findings. It changes nothing in the installation.
func Check(ctx context.Context, installation Installation) []Finding {
	c := &checker{Installation: installation}
	endpoints := c.checkObjects(ctx)
	c.checkPods(ctx)
	if !c.checkConnection(ctx) {
		return c.findings
	}
	c.checkServers()
	streams, err := natsio.Streams(ctx, c.JS)
	if err != nil {
		c.report(Fail, "streams", "the streams cannot be listed, as when NATS has no quorum: %v", err)
		return c.findings
	}
	c.checkStorage(streams)
	c.checkPayload(streams, endpoints)
	c.checkStreams(ctx, streams)
	return c.findings
}

func (c *checker) report(level Level, check, format string, args ...any) {
	c.findings = append(c.findings, Finding{level, check, fmt.Sprintf(format, args...)})
}

// reportProblems adds one finding. If items is empty, the finding is OK and has okMessage. Otherwise the finding has the given
// level, and lists the first items after the problem.
func (c *checker) reportProblems(level Level, check string, items []string, problem, okMessage string) {
	const shown = 5
	switch {
	case len(items) == 0:
		c.report(OK, check, "%s", okMessage)
	case len(items) > shown:
		c.report(level, check, "%s: %s; and %d more", problem, strings.Join(items[:shown], "; "), len(items)-shown)
	default:
		c.report(level, check, "%s: %s", problem, strings.Join(items, "; "))
	}
}
