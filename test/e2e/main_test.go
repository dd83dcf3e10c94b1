// Package e2e tests hookjet's commands as processes, on a real nats-server and a real kube-apiserver. The test binary runs itself
// as hookjet, as nats-server and as an application.
package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/hookjet/hookjet/internal/cli"
	"github.com/hookjet/hookjet/test/testkit"
)

const repository = "../../"

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"hookjet":     func() { os.Exit(cli.Main()) },
		"nats-server": natsServerMain,
		"worker":      workerMain,
	})
}

// launch runs hookjet until the test ends.
func launch(t testing.TB, args ...string) *testkit.Process {
	if args[0] == "dev" && !slices.Contains(args, "--data-dir") {
		args = append(args, "--data-dir", t.TempDir())
	}
	return launchProgram(t, append([]string{"hookjet"}, args...)...)
}

func launchProgram(t testing.TB, args ...string) *testkit.Process {
	process := &testkit.Process{Args: args, Output: testkit.NewLog(t, strings.Join(args[:min(2, len(args))], " "))}
	testkit.Check(t, process.Start())
	t.Cleanup(process.Kill)
	return process
}

// replica is a process with a receiver in it.
type replica struct {
	*testkit.Process
	url, admin string
}

func launchReplica(t testing.TB, args ...string) replica {
	listen, admin := testkit.FreeAddress(), testkit.FreeAddress()
	return replica{launch(t, append(args, "--listen", listen, "--admin-listen", admin)...), "http://" + listen, admin}
}

func (r replica) awaitReady(t testing.TB) {
	t.Helper()
	awaitPage(t, "http://"+r.admin+"/readyz", "ok")
}

func awaitPage(t testing.TB, url, want string) {
	t.Helper()
	testkit.Eventually(t, func() error {
		page, err := testkit.Get(url)
		if err == nil && !strings.Contains(page, want) {
			err = fmt.Errorf("%s lacks %q", url, want)
		}
		return err
	})
}

func urlsOf(replicas []replica, path string) (urls []string) {
	for _, r := range replicas {
		urls = append(urls, r.url+path)
	}
	return urls
}

func githubSecret(namespace, current, previous string) string {
	return fmt.Sprintf(`---
apiVersion: v1
kind: Secret
metadata: {name: github, namespace: %s}
stringData: {current: %q, previous: %q}
`, namespace, current, previous)
}

func githubEndpoint(namespace, subject string) string {
	return fmt.Sprintf(`---
apiVersion: hookjet.dev/v1alpha1
kind: WebhookEndpoint
metadata: {name: github, namespace: %s}
spec:
  provider: github
  secretRefs: [{name: github, key: current}, {name: github, key: previous, optional: true}]
  target: {subject: %s}
`, namespace, subject)
}
