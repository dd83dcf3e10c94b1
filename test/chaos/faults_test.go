//go:build chaos && linux

package chaos

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/test/testkit"
)

// fault is one kind of failure that the test can inject.
type fault struct {
	name string
	// resources names what the fault acts on. Faults that share a resource are never injected together.
	resources []string
	// inject starts the fault. It returns what the fault affects, and a function that ends the fault.
	inject func() (what string, heal func())
}

// faults lists every fault in the order of injection. Faults that need a working NATS come first.
func (in *installation) faults() []fault {
	all := slices.Concat(in.storageFaults(), in.objectFaults(), []fault{{"fill a disk", []string{"nats"}, in.fillDisks}}, in.applicationFaults())
	for _, group := range []struct {
		name      string
		processes []*process
	}{{"receiver", in.receivers}, {"dispatcher", in.dispatchers}, {"consumer", in.workers}, {"controller", in.controllers}, {"nats", in.servers}} {
		on := func(name string, hit func(...*process) func()) {
			all = append(all, fault{name + " " + group.name, []string{group.name}, func() (string, func()) {
				victims := in.some(group.processes)
				return describe(victims), hit(victims...)
			}})
		}
		on("kill", in.kill)
		on("stop", in.stop)
		if in.canSkew && group.name != "consumer" {
			on("skew", in.skewClock)
		}
	}
	onLink := func(name string, hit func(*link) func()) fault {
		return fault{name, []string{"link"}, func() (string, func()) {
			l := in.links[in.random.IntN(len(in.links))]
			return l.name, hit(l)
		}}
	}
	return append(all,
		fault{"kill leader", []string{"nats"}, func() (string, func()) { leader := in.leader(); return leader.name, in.kill(leader) }},
		fault{"isolate leader", []string{"nats", "link"}, func() (string, func()) {
			i := slices.Index(in.servers, in.leader())
			next, last := in.routes[i].addToxic(silence, toServer, toClient), in.routes[(i+2)%3].addToxic(silence, toServer, toClient)
			return in.servers[i].name, func() { time.Sleep(window / 2); next(); last() } // long enough for an election
		}},
		fault{"outlast the window", []string{"receiver"}, func() (string, func()) {
			heal := []func(...*process) func(){in.kill, in.stop}[in.random.IntN(2)](in.receivers...)
			return "all receivers", func() { time.Sleep(window); heal() }
		}},
		fault{"lose Kubernetes", []string{"kubernetes"}, func() (string, func()) { return "", in.kubernetes.cut() }},
		onLink("cut", (*link).cut),
		onLink("partition", func(l *link) func() { return l.addToxic(silence, toServer, toClient) }),
		onLink("lose acks", func(l *link) func() { return l.addToxic(silence, toClient) }),
		onLink("delay", func(l *link) func() { return l.addToxic(delay(100+in.random.IntN(1000)), toServer, toClient) }),
	)
}

func (in *installation) faultsMatching(pattern string) []fault {
	matching := slices.DeleteFunc(in.faults(), func(f fault) bool { return !regexp.MustCompile(pattern).MatchString(f.name) })
	if len(matching) == 0 {
		in.Fatalf("no fault matches %s", pattern)
	}
	return matching
}

// round injects up to four faults at once, and heals them.
func (in *installation) round(kinds []fault) {
	if in.random.IntN(2) == 0 { // A full dead-letter stream outlasts its own round, and perhaps some more.
		in.discardFillerDeadLetters()
	}
	var chosen []int
	var inUse []string
	for _, i := range in.random.Perm(len(kinds))[:min(1+in.random.IntN(5), 4, len(kinds))] {
		if !slices.ContainsFunc(kinds[i].resources, func(resource string) bool { return slices.Contains(inUse, resource) }) {
			chosen, inUse = append(chosen, i), append(inUse, kinds[i].resources...)
		}
	}
	var heals []func()
	for _, i := range slices.Sorted(slices.Values(chosen)) {
		what, heal := kinds[i].inject()
		in.note(kinds[i].name, what)
		heals, in.injected = append(heals, heal), in.injected+1
	}
	hold := time.Duration(200+in.random.IntN(2500)) * time.Millisecond
	if in.random.IntN(8) == 0 {
		hold += window
	}
	time.Sleep(hold)
	for _, heal := range slices.Backward(heals) {
		heal()
	}
	in.note("healed")
	in.healedAt = time.Now()
}

// some picks random processes, usually only one. If it picks two of the three NATS servers, they lose their quorum.
func (in *installation) some(processes []*process) (chosen []*process) {
	count := 1
	if in.random.IntN(3) == 0 {
		count += in.random.IntN(len(processes))
	}
	for _, i := range in.random.Perm(len(processes))[:count] {
		chosen = append(chosen, processes[i])
	}
	return chosen
}

func (in *installation) kill(victims ...*process) (heal func()) {
	for _, victim := range victims {
		victim.kill()
	}
	return func() {
		for _, victim := range victims {
			testkit.Check(in, victim.start())
		}
	}
}

func (in *installation) stop(victims ...*process) (heal func()) {
	send := func(signal syscall.Signal) {
		for _, victim := range victims {
			victim.signal(signal)
		}
	}
	send(syscall.SIGSTOP)
	stopped := time.Now()
	return func() { in.history.noteStop(stopped); send(syscall.SIGCONT) }
}

// skewClock restarts processes with clocks that stay wrong: by up to 4 minutes, or for NATS by maxNATSSkew.
func (in *installation) skewClock(victims ...*process) (heal func()) {
	restart := in.kill(victims...)
	for _, victim := range victims {
		seconds := 1 + in.random.IntN(240)
		if victim.disk != "" {
			seconds = int(maxNATSSkew.Seconds())
		}
		if slices.Contains(in.dispatchers, victim) {
			in.dispatcherSkew = max(in.dispatcherSkew, time.Duration(seconds)*time.Second)
		}
		victim.command.Env = []string{fmt.Sprint(skewVariable, "=", seconds*(1-2*in.random.IntN(2)))}
	}
	restart()
	return func() {}
}

func (in *installation) leader() (leader *process) {
	in.call(func(ctx context.Context) error {
		stream, err := natsio.Open(ctx, in.js, eventStream)
		if err == nil {
			leader = in.servers[stream.CachedInfo().Cluster.Leader[1]-'0']
		}
		return err
	})
	return leader
}
