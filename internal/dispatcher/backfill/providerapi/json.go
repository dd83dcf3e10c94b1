package providerapi

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/hookjet/hookjet/consumer/shared/wire"
)

// The types in this file need no more memory than their JSON. A tenant chooses the API's URL, and could otherwise respond with
// millions of empty items.

const maxArrayItems = 1000

// array is a JSON array that has at most maxArrayItems.
type array[T any] []T

func (a *array[T]) UnmarshalJSON(data []byte) error {
	if gjson.GetBytes(data, "#").Int() > maxArrayItems {
		return errors.New("the array has too many items")
	}
	return json.Unmarshal(data, (*[]T)(a))
}

// listedHeader is the header of a delivery's request or response, which the APIs show as a JSON object.
type listedHeader struct{ json.RawMessage }

// get returns the value of a header whose name may have any letter case.
func (h listedHeader) get(name string) string {
	for listed, value := range gjson.ParseBytes(h.RawMessage).ForEach {
		if strings.EqualFold(listed.Str, name) {
			return strings.Clone(value.Str)
		}
	}
	return ""
}

// isDeadLettered reports whether a response says that hookjet has kept the request as a dead letter. Another delivery would only
// fail again.
func (h listedHeader) isDeadLettered() bool { return h.get(wire.ResultHeader) == "malformed" }
