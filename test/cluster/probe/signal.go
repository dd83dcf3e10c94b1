package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// signalContainer finds a container's process by its cgroup, whose name has the container's id.
// The signal must come from the node's PID namespace, because a container's first process ignores SIGKILL from its own namespace.
func signalContainer(_ context.Context, args []string) error {
	number, err := strconv.Atoi(args[0])
	if err != nil {
		return err
	}
	container := args[1]
	if len(container) != 64 { // A shorter text could match the cgroup of another process.
		return fmt.Errorf("%q is not the full id of a container", container)
	}
	files, _ := filepath.Glob("/proc/[0-9]*/cgroup") // The pattern is valid.
	for _, file := range files {
		if groups, _ := os.ReadFile(file); bytes.Contains(groups, []byte(container)) { // Processes come and go.
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
			process, err := os.FindProcess(pid)
			if err != nil {
				return err
			}
			return process.Signal(syscall.Signal(number))
		}
	}
	return fmt.Errorf("container %s has no process", container)
}
