package natsconn

import (
	"encoding/json"
	"time"

	"github.com/nats-io/nats.go"
)

// User returns the public key with which the server knows a connection. It returns "" if the server does not respond, or if the
// connection does not use a credentials file.
func User(conn *nats.Conn) string {
	if conn.Opts.UserJWT == nil { // Another kind of user name may be confidential.
		return ""
	}
	reply, err := conn.Request("$SYS.REQ.USER.INFO", nil, 500*time.Millisecond)
	var info struct{ Data struct{ User string } }
	if err != nil || json.Unmarshal(reply.Data, &info) != nil {
		return ""
	}
	return info.Data.User
}
