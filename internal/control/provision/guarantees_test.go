package provision_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/control/provision"
	"github.com/hookjet/hookjet/internal/store/streammeta"
	"github.com/hookjet/hookjet/test/testkit"
)

// provisionPooled provisions the requests on a NATS whose streams may reserve 60Mi.
func (f fixture) provisionPooled(guaranteed int64, requests ...*provision.StreamRequest) {
	policy := testkit.StreamPolicy()
	policy.VolumeBytes, policy.GuaranteedBytes, policy.Limits.MaxBytes = 64<<20, guaranteed, 64<<20
	for _, request := range requests {
		request.Err = nil
	}
	(&provision.Provisioner{JS: f.js, Policy: policy}).Provision(f.Context(), requests)
}

func defaultStream(namespace string) *provision.StreamRequest {
	return claim(namespace, wire.EventStream(namespace), namespace+".github")
}

func TestGuaranteesAreRaisedForAllNamespacesOrForNone(t *testing.T) {
	f, requests := setUp(t), []*provision.StreamRequest{defaultStream("a"), defaultStream("b"), defaultStream("c")}
	for _, test := range []struct {
		asked, want int64
		wantErr     error
	}{{4 << 20, 4 << 20, nil}, {20 << 20, 4 << 20, provision.ErrOverCommitted}, {8 << 20, 8 << 20, nil}} {
		f.provisionPooled(test.asked, requests...)
		for _, request := range requests {
			if got := streammeta.SizeOf(f.info(request.Stream).Config).Guaranteed; got != test.want || !errors.Is(request.Err, test.wantErr) {
				t.Errorf("after asking for %d, %s is guaranteed %d, with the error %v", test.asked, request.Stream, got, request.Err)
			}
		}
	}
}

func TestANewStreamCannotTakeTheSpaceOfADeferredStream(t *testing.T) {
	f, shop, named := setUp(t), defaultStream("shop"), claim("shop", "NAMED", "shop.named")
	f.provisionPooled(4<<20, shop)
	grown := f.info(shop.Stream).Config
	grown.MaxBytes = 50 << 20 // The dead letters reserve 1Mi, and 4Mi are kept for the log of requests.
	testkit.Must(f.js.UpdateStream(t.Context(), grown))
	named.Limits.MaxBytes = 6 << 20
	if f.provisionPooled(4<<20, shop, named); shop.Err != nil || named.Err == nil || !strings.Contains(named.Err.Error(), "from the pool") {
		t.Errorf("got the errors %v and %v", shop.Err, named.Err)
	}
	named.Limits.MaxBytes = 4 << 20
	f.provisionPooled(4<<20, shop, named)
	testkit.Check(t, named.Err)
}
