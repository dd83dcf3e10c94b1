package kept

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/hookjet/hookjet/internal/route"
)

// The installation's sealing key is in this Secret, under this key.
const (
	KeySecret = "hookjet-sealing-key"
	KeyName   = "key"
)

var (
	// ErrNoKey means that the sealing key has not been loaded.
	ErrNoKey = errors.New("the sealing key is not loaded; it is in the Secret " + KeySecret + ", which the controller creates")
	// ErrUnreadable means that a sealed request cannot be opened.
	ErrUnreadable = errors.New("the request cannot be opened")
)

// NewKey generates a sealing key.
func NewKey() []byte { return []byte(rand.Text() + rand.Text()) }

// Sealer encrypts and decrypts kept requests with AES-256-GCM. A whole request is sealed, because its headers, its query and its
// body can all contain a signature or a token. The zero value has no key. A Sealer is safe for concurrent use.
type Sealer struct{ aead atomic.Pointer[cipher.AEAD] }

// SetKey replaces the key. It ignores an empty key.
func (s *Sealer) SetKey(key []byte) {
	if len(key) == 0 {
		return
	}
	digest := sha256.Sum256(key)
	block, _ := aes.NewCipher(digest[:])           // A key of 32 bytes is always valid.
	aead, _ := cipher.NewGCMWithRandomNonce(block) // It fails only for a cipher other than AES.
	s.aead.Store(&aead)
}

// HasKey reports whether a key has been set.
func (s *Sealer) HasKey() bool { return s.aead.Load() != nil }

// Seal encrypts a request. The result opens only for the same endpoint, so it cannot be moved to another endpoint or namespace.
func (s *Sealer) Seal(endpoint route.Key, r *Request) ([]byte, error) {
	aead := s.aead.Load()
	if aead == nil {
		return nil, ErrNoKey
	}
	encoded, err := encode(r, (*aead).Overhead())
	if err != nil {
		return nil, err
	}
	return (*aead).Seal(encoded[:1], nil, encoded[1:], []byte(endpoint)), nil
}

// Open reverses Seal.
func (s *Sealer) Open(endpoint route.Key, sealed []byte) (*Request, error) {
	aead := s.aead.Load()
	switch {
	case aead == nil:
		return nil, ErrNoKey
	case len(sealed) == 0 || sealed[0] != formatVersion:
		return nil, fmt.Errorf("%w: it does not have format version %d", ErrUnreadable, formatVersion)
	}
	plain, err := (*aead).Open(nil, nil, sealed[1:], []byte(endpoint))
	if err != nil {
		return nil, fmt.Errorf("%w: it was sealed with another key, or it is damaged", ErrUnreadable)
	}
	r, err := decode(plain)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	return r, nil
}
