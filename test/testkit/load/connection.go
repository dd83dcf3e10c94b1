package load

import (
	"bufio"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"
)

// timeout is how long GitHub waits for a response.
const timeout = 10 * time.Second

// connection is a keep-alive HTTP connection. It uses far less CPU than an http.Client.
type connection struct {
	from   netip.Addr
	conn   net.Conn
	reader *bufio.Reader
}

// roundTrip returns the response's status, or 0 if there was none.
func (c *connection) roundTrip(target *url.URL, request []byte) int {
	if c.conn == nil {
		dialer := net.Dialer{Timeout: timeout}
		if c.from.IsValid() {
			dialer.LocalAddr = &net.TCPAddr{IP: c.from.AsSlice()}
		}
		conn, err := dialer.Dial("tcp", target.Host)
		if err != nil {
			return 0
		}
		if target.Scheme == "https" {
			conn = tls.Client(conn, &tls.Config{InsecureSkipVerify: true}) // the receiver is on a loopback address
		}
		c.conn, c.reader = conn, bufio.NewReader(conn)
	}
	_ = c.conn.SetDeadline(time.Now().Add(timeout)) // the write reports a closed connection
	if _, err := c.conn.Write(request); err != nil {
		return 0
	}
	response, err := http.ReadResponse(c.reader, nil)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil || response.Close {
		c.close()
	}
	return response.StatusCode
}

func (c *connection) close() {
	if c.conn != nil {
		c.conn.Close()
		c.conn = nil
	}
}
