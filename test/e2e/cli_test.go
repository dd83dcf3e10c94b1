package e2e

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"k8s.io/client-go/util/cert"

	"github.com/hookjet/hookjet/internal/natsconn"
	"github.com/hookjet/hookjet/test/testkit"
)

func TestCommands(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/scripts",
		Setup: func(env *testscript.Env) error {
			env.Setenv("SAMPLES", testkit.Must(filepath.Abs(repository+"config/samples")))
			for _, name := range []string{"LISTEN", "ADMIN", "NATS"} {
				env.Setenv(name, testkit.FreeAddress())
			}
			env.Setenv("ESC", "\x1b")
			env.Values[workerKey{}] = new(*testkit.Process)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// dev ARG... starts `hookjet dev` on the script's ports, with its output in dev.log.
			"dev": func(script *testscript.TestScript, _ bool, args []string) {
				background(script, append([]string{
					"hookjet", "dev", "--listen", script.Getenv("LISTEN"), "--admin-listen", script.Getenv("ADMIN"), "--nats-listen",
					script.Getenv("NATS"),
				}, args...))
			},
			// work STYLE replaces the script's worker, whose output is in dev.log too.
			"work": func(script *testscript.TestScript, _ bool, args []string) {
				worker := script.Value(workerKey{}).(**testkit.Process)
				if *worker != nil {
					(*worker).Kill()
					script.Check(awaitNoPullRequests("nats://" + script.Getenv("NATS")))
				}
				*worker = background(script, []string{"worker", args[0], "nats://" + script.Getenv("NATS")})
			},
			// until PATTERN ARG... runs hookjet until its output has the pattern.
			"until": func(script *testscript.TestScript, _ bool, args []string) {
				script.Check(testkit.Wait(func() error {
					err := script.Exec("hookjet", args[1:]...)
					if output := script.ReadFile("stdout"); err == nil && !regexp.MustCompile(args[0]).MatchString(output) {
						err = errors.New(output)
					}
					return err
				}))
			},
			// await PATTERN waits for it to show in dev.log.
			"await": func(script *testscript.TestScript, _ bool, args []string) {
				script.Check(testkit.Wait(func() error {
					if log := script.ReadFile("dev.log"); !regexp.MustCompile(args[0]).MatchString(log) {
						return errors.New(log)
					}
					return nil
				}))
			},
			// stored DIR TEXT checks that a file below the folder contains the text.
			"stored": func(script *testscript.TestScript, negated bool, args []string) {
				if files := testkit.FilesWith(script.MkAbs(args[0]), args[1]); negated != (len(files) == 0) {
					script.Fatalf("the files with the text are %q", files)
				}
			},
			// certificate NAME writes NAME.crt and NAME.key, for loopback.
			"certificate": func(script *testscript.TestScript, _ bool, args []string) {
				chain, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
				name := script.MkAbs(args[0])
				script.Check(errors.Join(err, os.WriteFile(name+".crt", chain, 0o600), os.WriteFile(name+".key", key, 0o600)))
			},
		},
	})
}

// awaitNoPullRequests waits until NATS has dropped a killed worker's pull requests, so that it delivers no event to that worker.
func awaitNoPullRequests(natsURL string) error {
	js, err := natsconn.Connect(natsconn.Config{URL: natsURL}, "test", slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	defer js.Conn().Close()
	return testkit.Wait(func() error {
		billing, err := js.Consumer(context.Background(), "HOOKJET_shop", "shop_billing")
		if err == nil && billing.CachedInfo().NumWaiting > 0 {
			err = errors.New("the consumer still has pull requests")
		}
		return err
	})
}

type workerKey struct{}

func background(script *testscript.TestScript, args []string) *testkit.Process {
	log := testkit.Must(os.OpenFile(script.MkAbs("dev.log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600))
	process := &testkit.Process{Dir: script.MkAbs("."), Output: log, Args: args}
	script.Check(process.Start())
	script.Defer(func() { process.Kill(); log.Close() })
	return process
}
