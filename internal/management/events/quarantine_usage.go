package events

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/internal/store/quarantine"
)

// QuarantineState says whether an endpoint keeps requests in the quarantine.
type QuarantineState string

// The values of QuarantineState. Only an active quarantine takes new requests.
const (
	QuarantineActive        QuarantineState = "active"
	QuarantineDisabled      QuarantineState = "disabled"
	QuarantineNotProgrammed QuarantineState = "not-programmed"
	QuarantineNoStream      QuarantineState = "no-stream"
	QuarantineDeleted       QuarantineState = "deleted"
)

var quarantineStateDetails = map[QuarantineState]string{
	QuarantineDisabled:      "its quarantine is disabled",
	QuarantineNotProgrammed: "it is not Programmed",
	QuarantineNoStream:      "the controller has not been able to create the namespace's quarantine stream, and its log says why",
	QuarantineDeleted:       "it has been deleted",
}

// QuarantineUsage says how much of its namespace's quarantine an endpoint uses.
type QuarantineUsage struct {
	Endpoint string `json:"endpoint"`
	// State is `active` if the endpoint keeps new requests.
	State QuarantineState `json:"state" jsonschema:"enum=active,enum=disabled,enum=not-programmed,enum=no-stream,enum=deleted"`
	// Detail says in words why the endpoint keeps no new requests.
	Detail string `json:"detail,omitempty"`
	// ShareBytes is the size of the endpoint's share of the quarantine. It is 0 unless the state is `active`.
	ShareBytes int64       `json:"shareBytes"`
	Known      SenderUsage `json:"known"`
	Strangers  SenderUsage `json:"strangers"`
}

// SenderUsage is the part of an endpoint's share that known senders use, or the part that strangers use.
type SenderUsage struct {
	Requests int64 `json:"requests"`
	// Bytes is what the requests count against the share. The size of each request is rounded up by at most a quarter.
	Bytes int64 `json:"bytes"`
	// RoomBytes is what such a sender may still add. Strangers have a limit for each group of networks, and this is the lowest room.
	RoomBytes int64 `json:"roomBytes"`
	// Full is true if the room is less than 64 KiB, and less than a sixteenth of the share. A request that is larger than the room
	// is not kept.
	Full bool `json:"full"`
}

// Usage returns the usage of each endpoint by name. It includes a deleted endpoint that has left requests.
func (q Quarantine) Usage(ctx context.Context) (map[string]QuarantineUsage, error) {
	stream, err := q.open(ctx)
	var used map[string]quarantine.Usage
	if stream != nil {
		used, err = quarantine.ReadUsage(ctx, stream, q.Service.Namespace, "*")
	}
	if err != nil {
		return nil, err
	}
	states, active := map[string]QuarantineState{}, 0
	for name := range used {
		states[name] = QuarantineDeleted
	}
	for name, endpoint := range q.Endpoints {
		if states[name] = quarantineStateOf(endpoint, stream != nil); states[name] == QuarantineActive {
			active++
		}
	}
	all := map[string]QuarantineUsage{}
	for name, state := range states {
		usage := newQuarantineUsage(name, state, used[name])
		if state == QuarantineActive {
			usage.setRoom(used[name], stream.CachedInfo(), active)
		}
		if state != QuarantineDeleted || usage.Known.Requests+usage.Strangers.Requests > 0 {
			all[name] = usage
		}
	}
	return all, nil
}

func quarantineStateOf(endpoint v1alpha1.WebhookEndpoint, hasStream bool) QuarantineState {
	switch settings := endpoint.Spec.Quarantine; {
	case settings != nil && settings.Enabled != nil && !*settings.Enabled:
		return QuarantineDisabled
	case endpoint.Status.Stream == "":
		return QuarantineNotProgrammed
	case !hasStream:
		return QuarantineNoStream
	default:
		return QuarantineActive
	}
}

func newQuarantineUsage(endpoint string, state QuarantineState, used quarantine.Usage) QuarantineUsage {
	usage := QuarantineUsage{Endpoint: endpoint, State: state, Detail: quarantineStateDetails[state]}
	usage.Known = SenderUsage{Requests: used.Requests[quarantine.KnownSender], Bytes: used.Bytes[quarantine.KnownSender]}
	for group := range quarantine.StrangerGroups {
		usage.Strangers.Requests += used.Requests[group]
		usage.Strangers.Bytes += used.Bytes[group]
	}
	return usage
}

// setRoom sets the share and the room.
func (u *QuarantineUsage) setRoom(used quarantine.Usage, stream *jetstream.StreamInfo, activeEndpoints int) {
	share := quarantine.ShareOf(stream, activeEndpoints)
	u.ShareBytes = share.Bytes
	known := used.Room(quarantine.KnownSender, share)
	strangers := known
	for group := range quarantine.Sender(quarantine.StrangerGroups) {
		strangers = min(strangers, used.Room(group, share))
	}
	// The room rarely reaches 0, because a request that does not fit is not kept.
	enough := min(64<<10, u.ShareBytes/16)
	u.Known.RoomBytes, u.Known.Full = max(known, 0), known < enough
	u.Strangers.RoomBytes, u.Strangers.Full = max(strangers, 0), strangers < enough
}
