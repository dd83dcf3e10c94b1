package quarantine

import (
	"hash/crc32"
	"net/netip"
	"strconv"
)

// StrangerGroups is the number of groups into which the networks of strangers are hashed.
const StrangerGroups = 16

// Sender is the class of a request's sender. It is KnownSender, or the number of a group of strangers.
type Sender int

// KnownSender is a sender whose network has sent an authentic request, or is among the endpoint's allowed sources.
const KnownSender Sender = StrangerGroups

// StrangerIn returns the group of a network that is not known. Every receiver computes the same group.
func StrangerIn(network netip.Prefix) Sender {
	return Sender(crc32.ChecksumIEEE(network.Addr().AsSlice()) % StrangerGroups)
}

func (s Sender) token() string {
	if s == KnownSender {
		return "known"
	}
	return strconv.Itoa(int(s))
}

func senderOfToken(token string) Sender {
	if group, err := strconv.ParseUint(token, 10, 8); err == nil {
		return Sender(group % StrangerGroups)
	}
	return KnownSender
}
