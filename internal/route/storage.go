package route

import "time"

// StorageFault says why a verified request could not be stored. Each value is also a reason of an endpoint's Storing condition.
type StorageFault string

// These are the storage faults. The faults that cause the most requests to be refused come first.
const (
	NATSNotStoring      StorageFault = "NATSNotStoring"
	StorageLimitReached StorageFault = "StorageLimitReached"
	StreamFull          StorageFault = "StreamFull"
	BodyStoreFull       StorageFault = "BodyStoreFull"
	MalformedShareFull  StorageFault = "MalformedShareFull"
)

// StorageFaults lists all storage faults in the order above.
var StorageFaults = []StorageFault{NATSNotStoring, StorageLimitReached, StreamFull, BodyStoreFull, MalformedShareFull}

// StorageRefusal describes the most recent request to an endpoint that one receiver refused with 503 because of one storage
// fault.
type StorageRefusal struct {
	Endpoint Key          `json:"endpoint"`
	Fault    StorageFault `json:"fault"`
	// Bytes is the approximate size of one event in the request.
	Bytes int64 `json:"bytes"`
	// NotSpooled means that the request needed the spool, but the spool was full or could not be written.
	NotSpooled bool `json:"notSpooled,omitempty"`
	// Age is the time since the request was refused. Unlike a timestamp, it is correct even if the clocks of the pods differ.
	Age time.Duration `json:"age"`
}
