package mesh

import "encoding/json"

// An Origin says which step of which run made a call.
type Origin struct {
	RootExecutionID   string `json:"rootExecutionId"`
	ExecutionID       string `json:"executionId"`
	ParentExecutionID string `json:"parentExecutionId,omitempty"`
	Workflow          struct {
		Name    string `json:"name"`
		Version string `json:"version"`
	} `json:"workflow"`
	Step struct {
		Component      string `json:"component"`
		IdempotencyKey string `json:"idempotencyKey"`
		Tool           string `json:"tool,omitempty"`
	} `json:"step"`
}

// The keys of a run's Meta.
const (
	metaPeer   = "mesh.peer"
	metaOrigin = "mesh.origin"
)

// OriginOf gives, from a run's Meta, the trusted peer that began it and that peer's
// account of the call. origin is nil for any other run.
func OriginOf(meta map[string]string) (peer string, origin *Origin) {
	if text := meta[metaOrigin]; text == "" || json.Unmarshal([]byte(text), &origin) != nil {
		return "", nil
	}
	return meta[metaPeer], origin
}
