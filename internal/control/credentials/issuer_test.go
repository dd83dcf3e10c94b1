package credentials_test

import (
	"testing"

	"github.com/hookjet/hookjet/internal/control/credentials"
	"github.com/hookjet/hookjet/test/testkit"
)

func TestAnIssuerOnlyAsksForTheServersWhileNothingChanges(t *testing.T) {
	t.Parallel()
	keys := testkit.Must(credentials.KeysFrom(credentials.NewRoot()))
	server := testkit.StartConfiguredNATS(t, string(testkit.Must(keys.ServerConfig()))+resolver)
	issuer := &credentials.Issuer{Keys: keys, System: connect(t, server.URL, keys.Login(credentials.System)).Conn()}
	grants := []credentials.Grant{watcherOf("a", "live", "a.>"), watcherOf("b", "live", "b.>")}
	testkit.Check(t, issuer.Issue(t.Context(), grants))
	before := issuer.System.Stats().OutMsgs
	testkit.Check(t, issuer.Issue(t.Context(), grants))
	if requests := issuer.System.Stats().OutMsgs - before; requests != 1 {
		t.Errorf("it made %d requests", requests)
	}
}
