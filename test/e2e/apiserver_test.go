package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hookjet/hookjet/test/testkit"
)

const system = "hookjet-system"

// apiServer is a real kube-apiserver and etcd with config/default applied. It runs no pods.
type apiServer struct {
	t          testing.TB
	env        *envtest.Environment
	kubeconfig string
}

var discardEnvtestLogs = sync.OnceFunc(func() { log.SetLogger(logr.Discard()) })

func startAPIServer(t testing.TB) *apiServer {
	if os.Getenv("KUBEBUILDER_ASSETS") == "" {
		t.Fatal("this test needs kube-apiserver and etcd: run make test, or set KUBEBUILDER_ASSETS")
	}
	api := &apiServer{t: t, env: &envtest.Environment{UseExistingCluster: new(false)}}
	api.env.ControlPlaneStartTimeout, api.env.ControlPlaneStopTimeout = 2*time.Minute, time.Minute // The machine may be busy.
	api.env.ControlPlane.GetAPIServer().Configure().Set("shutdown-watch-termination-grace-period", "1s")
	discardEnvtestLogs()
	testkit.Must(api.env.Start())
	t.Cleanup(func() { _ = api.env.Stop() }) // a test may have stopped it
	api.kubeconfig = api.kubeconfigOf("admin", "system:masters")
	api.kubectl("apply", "--warnings-as-errors", "-k", repository+"config/default")
	api.wait("--for=condition=Established", "crd", "--all")
	return api
}

func (a *apiServer) kubeconfigOf(user string, groups ...string) string {
	account := testkit.Must(a.env.AddUser(envtest.User{Name: user, Groups: groups}, nil))
	file := filepath.Join(a.t.TempDir(), "kubeconfig")
	testkit.Check(a.t, os.WriteFile(file, testkit.Must(account.KubeConfig()), 0o600))
	return file
}

func serviceAccount(name string) string { return "system:serviceaccount:" + system + ":" + name }

// try runs kubectl, and returns all that it prints.
func (a *apiServer) try(input string, args ...string) (string, error) {
	flags := []string{"--kubeconfig", a.kubeconfig, "--cache-dir", filepath.Dir(a.kubeconfig)}
	command := exec.Command(a.env.ControlPlane.KubectlPath, append(flags, args...)...)
	command.Stdin = strings.NewReader(input)
	output, err := command.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w: %s", strings.Join(args, " "), err, output)
	}
	return string(output), err
}

func (a *apiServer) kubectl(args ...string) string {
	a.t.Helper()
	output, err := a.try("", args...)
	testkit.Check(a.t, err)
	return output
}

func (a *apiServer) apply(manifests string) {
	a.t.Helper()
	_, err := a.try(manifests, "apply", "-f", "-")
	testkit.Check(a.t, err)
}

// wait runs `kubectl wait` with a timeout that is long enough for a busy machine.
func (a *apiServer) wait(args ...string) {
	a.t.Helper()
	a.kubectl(append([]string{"wait", "--timeout=2m"}, args...)...)
}

// await waits until kubectl prints some text.
func (a *apiServer) await(want string, args ...string) {
	a.t.Helper()
	testkit.Eventually(a.t, func() error {
		output, err := a.try("", args...)
		if err == nil && !strings.Contains(strings.Join(strings.Fields(output), " "), want) {
			err = fmt.Errorf("want %q in:\n%s", want, output)
		}
		return err
	})
}
