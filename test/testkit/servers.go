package testkit

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Servers are nats-server processes, named n0, n1 and so on.
type Servers struct {
	Processes []*Process
	Addresses []string
}

// StartServers starts one server or a cluster. If syncs is true, the servers sync every write to disk. The caller must call Kill
// even after an error.
func StartServers(program, dir string, count int, syncs bool) (*Servers, error) {
	s := &Servers{}
	var peers []string
	for range count {
		peers = append(peers, FreeAddress())
	}
	for i, peer := range peers {
		address, store := FreeAddress(), filepath.Join(dir, fmt.Sprint("n", i))
		config := fmt.Sprintf(`server_name: n%d
listen: %q
max_payload: 8MB
no_auth_user: any
authorization {users: [{user: any}, {user: %q, password: %[3]q, permissions: {subscribe: {deny: "$JS.EVENT.>"}}}]}
`, i, address, NoAdvisoriesUser)
		config += fmt.Sprintf("jetstream {store_dir: %q, sync_interval: %q}\n", store, map[bool]string{false: "2m", true: "always"}[syncs])
		if count > 1 {
			config += fmt.Sprintf("cluster {name: test, listen: %q, routes: [nats://%s]}\n", peer, strings.Join(peers, ", nats://"))
		}
		if err := os.WriteFile(store+".conf", []byte(config), 0o600); err != nil {
			return s, err
		}
		process := &Process{Args: []string{program, "-c", store + ".conf"}}
		if err := process.Start(); err != nil {
			return s, err
		}
		s.Processes, s.Addresses = append(s.Processes, process), append(s.Addresses, address)
	}
	return s, nil
}

// URL returns the URLs of all servers, separated by commas. The user is empty or NoAdvisoriesUser.
func (s *Servers) URL(user string) string {
	prefix := "nats://" + userInfo(user)
	return prefix + strings.Join(s.Addresses, ","+prefix)
}

// Kill ends every server.
func (s *Servers) Kill() {
	for _, process := range s.Processes {
		process.Kill()
	}
}

// BuildNATS builds nats-server, and returns the path of the program.
func BuildNATS(b *testing.B) string {
	program := filepath.Join(b.TempDir(), "nats-server")
	Check(b, exec.Command("go", "build", "-o", program, "github.com/nats-io/nats-server/v2").Run())
	return program
}

// StartSeparateNATS builds and starts one server, so that a benchmark's heap contains only hookjet's memory. It returns the server's
// URL.
func StartSeparateNATS(b *testing.B) string {
	servers, err := StartServers(BuildNATS(b), b.TempDir(), 1, false)
	b.Cleanup(servers.Kill)
	Check(b, err)
	return servers.URL("")
}
