package kept_test

import (
	"bytes"
	"encoding/base64"
	"errors"
	"net/http"
	"net/netip"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/hookjet/hookjet/internal/store/kept"
	"github.com/hookjet/hookjet/test/testkit"
)

var sameRequest = cmp.Options{cmpopts.EquateEmpty(), cmpopts.EquateComparable(netip.Addr{})}

func sealerWith(key string) *kept.Sealer {
	sealer := new(kept.Sealer)
	sealer.SetKey([]byte(key))
	return sealer
}

func sample() *kept.Request {
	return &kept.Request{
		EndpointUID: "uid", Provider: "gitlab", Method: http.MethodPost, URI: "/hooks/shop/gitlab?token=query-token",
		Header: http.Header{"X-Gitlab-Token": {"header-token"}, "Accept": {"a", "b"}}, Body: []byte(`{"token":"body-token"}`),
		Sender: netip.MustParseAddr("192.0.2.7"), ReceivedAt: time.Unix(1800000000, 5), Verified: true,
		SignedAt: time.Unix(1799999999, 0), Nonce: "nonce", EventIDs: []string{"a", ""}, DeadLettered: []int{1, 300},
	}
}

func TestAnyRequestOpensAsItWasSealed(t *testing.T) {
	sealer, text := sealerWith("key"), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) })
	testkit.Property(t, func(t *rapid.T) {
		want := &kept.Request{
			URI: text.Draw(t, "URI"), Header: rapid.MapOf(text, rapid.SliceOfN(text, 1, 3)).Draw(t, "header"),
			Body: []byte(text.Draw(t, "body")), EventIDs: rapid.SliceOf(text).Draw(t, "ids"), Verified: rapid.Bool().Draw(t, "verified"),
		}
		got, err := sealer.Open("shop_github", testkit.Must(sealer.Seal("shop_github", want)))
		if diff := cmp.Diff(want, got, sameRequest); err != nil || diff != "" {
			t.Fatalf("%v: %s", err, diff)
		}
	})
}

func TestARequestOfFormatVersion1Opens(t *testing.T) {
	const sealed = "AYSLnvi8Ad5fZXKc/+ehFhjhsz5qF7KgVnatelZHYdYFz6VC9pHTfRprOGuquwS3BFZq67iuvXOjE5ivupxKB/K9/eh6HZFHm1ZzG7G58jl1dM" +
		"z0n1WJAFVBqlRndtN6HNlaCXkb/+o+xZrwF7saWB3flKdqKHrx0KkLRproBDEG3imXOGOCahMRUc91yXE8urF4WTSF3mTxc5mVgu+XckPGtfJs" +
		"YnLPaJRbPdGJrT/qBcl83lOMcJlK9GBKDr+cvWwPO86UpKh4/xryzhjePxJoIjsHsRvHKl1+DQSRbhYq6HI5"
	got, err := sealerWith("key").Open("shop_gitlab", testkit.Must(base64.StdEncoding.DecodeString(sealed)))
	if diff := cmp.Diff(sample(), got, sameRequest); err != nil || diff != "" {
		t.Errorf("%v: %s", err, diff)
	}
}

func TestASealedRequestShowsNoTokenAndOpensOnlyForItsEndpointAndKey(t *testing.T) {
	sealer := sealerWith("key")
	sealed := testkit.Must(sealer.Seal("shop_gitlab", sample()))
	if bytes.Contains(sealed, []byte("-token")) {
		t.Errorf("a token is readable in %q", sealed)
	}
	for name, open := range map[string]func() (*kept.Request, error){
		"another endpoint": func() (*kept.Request, error) { return sealer.Open("bank_gitlab", sealed) },
		"another key":      func() (*kept.Request, error) { return sealerWith("other").Open("shop_gitlab", sealed) },
		"a later version":  func() (*kept.Request, error) { return sealer.Open("shop_gitlab", append([]byte{2}, sealed[1:]...)) },
		"a short file":     func() (*kept.Request, error) { return sealer.Open("shop_gitlab", sealed[:len(sealed)-1]) },
		"an empty file":    func() (*kept.Request, error) { return sealer.Open("shop_gitlab", nil) },
	} {
		if _, err := open(); !errors.Is(err, kept.ErrUnreadable) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if _, err := new(kept.Sealer).Seal("shop_gitlab", sample()); !errors.Is(err, kept.ErrNoKey) {
		t.Errorf("without a key, Seal returned %v", err)
	}
}
