package kept

import (
	"errors"
	"math"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/klauspost/compress/s2"
	"golang.org/x/crypto/cryptobyte"
)

// formatVersion is the first byte of a sealed request.
//
// In this version, the plain text is a list of fields in the order of encode. A text has a 24-bit length before it, and a list has
// its length in bytes before it. The body comes last, as an S2 block. The format is not JSON, because a signature can cover
// header bytes that are not valid UTF-8.
const formatVersion = 1

const flagVerified = 1

var errDamaged = errors.New("the request is damaged")

// encode returns the format version followed by the plain text of a request, with spare capacity for sealing it in place.
// Only the body is compressed, so that the size of a sealed request says nothing about the tokens in its headers.
func encode(r *Request, spare int) ([]byte, error) {
	const usualHeaderSize = 1 << 10
	room := s2.MaxEncodedLen(len(r.Body)) + spare
	b := cryptobyte.NewBuilder(make([]byte, 0, usualHeaderSize+room))
	b.AddUint8(formatVersion)
	var flags uint8
	if r.Verified {
		flags |= flagVerified
	}
	b.AddUint8(flags)
	addTime(b, r.ReceivedAt)
	addTime(b, r.SignedAt)
	addTexts(b, r.EndpointUID, r.Provider, r.Method, r.URI, string(r.Sender.AsSlice()), r.Nonce)
	b.AddUint24LengthPrefixed(func(b *cryptobyte.Builder) { addTexts(b, r.EventIDs...) })
	b.AddUint24LengthPrefixed(func(b *cryptobyte.Builder) {
		for _, position := range r.DeadLettered {
			b.AddUint32(uint32(position))
		}
	})
	b.AddUint24LengthPrefixed(func(b *cryptobyte.Builder) {
		for name, values := range r.Header {
			for _, value := range values {
				addTexts(b, name, value)
			}
		}
	})
	head, err := b.Bytes()
	head = slices.Grow(head, room)
	return head[:len(head)+len(s2.Encode(head[len(head):cap(head)], r.Body))], err
}

func decode(plain cryptobyte.String) (*Request, error) {
	var flags uint8
	var sender string
	var ids, positions, headers cryptobyte.String
	r := &Request{Header: http.Header{}}
	ok := plain.ReadUint8(&flags) && readTime(&plain, &r.ReceivedAt) && readTime(&plain, &r.SignedAt) &&
		readTexts(&plain, &r.EndpointUID, &r.Provider, &r.Method, &r.URI, &sender, &r.Nonce) &&
		plain.ReadUint24LengthPrefixed(&ids) && plain.ReadUint24LengthPrefixed(&positions) && plain.ReadUint24LengthPrefixed(&headers)
	for ok && !ids.Empty() {
		var id string
		ok = readTexts(&ids, &id)
		r.EventIDs = append(r.EventIDs, id)
	}
	for position := uint32(0); positions.ReadUint32(&position); {
		r.DeadLettered = append(r.DeadLettered, int(position))
	}
	for ok && !headers.Empty() {
		var name, value string
		ok = readTexts(&headers, &name, &value)
		r.Header[name] = append(r.Header[name], value)
	}
	if !ok {
		return nil, errDamaged
	}
	r.Verified = flags&flagVerified != 0
	r.Sender, _ = netip.AddrFromSlice([]byte(sender)) // The address is empty if the sender was not known.
	var err error
	r.Body, err = s2.Decode(nil, plain)
	return r, err
}

func addTexts(b *cryptobyte.Builder, texts ...string) {
	for _, text := range texts {
		b.AddUint24(uint32(len(text)))
		b.AddBytes([]byte(text))
	}
}

func readTexts(s *cryptobyte.String, texts ...*string) bool {
	for _, text := range texts {
		var field cryptobyte.String
		if !s.ReadUint24LengthPrefixed(&field) {
			return false
		}
		*text = string(field)
	}
	return true
}

// noTime stands for the zero time, which has no value in Unix nanoseconds.
const noTime = math.MaxUint64

func addTime(b *cryptobyte.Builder, at time.Time) {
	if at.IsZero() {
		b.AddUint64(noTime)
	} else {
		b.AddUint64(uint64(at.UnixNano()))
	}
}

func readTime(s *cryptobyte.String, at *time.Time) bool {
	var nanoseconds uint64
	ok := s.ReadUint64(&nanoseconds)
	if nanoseconds != noTime {
		*at = time.Unix(0, int64(nanoseconds))
	}
	return ok
}
