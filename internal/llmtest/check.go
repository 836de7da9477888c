package llmtest

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// checkBody checks what the three APIs ask of a body alike, and parses it.
// known lists the API's top-level members.
func checkBody(r *Request, known string) (gjson.Result, error) {
	if !json.Valid(r.Body) {
		r.Body, _ = json.Marshal(string(r.Body))
		return gjson.Result{}, errors.New("the body is not JSON")
	}
	body := gjson.ParseBytes(r.Body)
	r.Model = body.Get("model").Str
	err := onlyMembers(body, "the request", known)
	if r.Model == "" {
		err = errors.New("model is required")
	}
	if !body.Get("stream").Bool() {
		err = errors.New("this server only streams")
	}
	return body, err
}

func onlyMembers(v gjson.Result, what, known string) (err error) {
	var seen []string
	v.ForEach(func(key, _ gjson.Result) bool {
		if !slices.Contains(strings.Fields(known), key.Str) {
			err = fmt.Errorf("unknown parameter %q in %s", key.Str, what)
		} else if slices.Contains(seen, key.Str) {
			err = fmt.Errorf("%q is given twice in %s", key.Str, what)
		}
		seen = append(seen, key.Str)
		return err == nil
	})
	return err
}

func isIdentifier(s string, limit int) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	return s != "" && len(s) <= limit && strings.Trim(s, allowed) == ""
}

func checkTools(r *Request) error {
	if r.API == Chat && len(r.Tools) > 128 {
		return errors.New("tools has more than 128 elements")
	}
	for i, t := range r.Tools {
		if !isIdentifier(t.Name, 64) {
			return fmt.Errorf("the tool name %q does not match ^[a-zA-Z0-9_-]{1,64}$", t.Name)
		}
		if slices.ContainsFunc(r.Tools[:i], func(u Tool) bool { return u.Name == t.Name }) {
			return fmt.Errorf("tool names must be unique: %s", t.Name)
		}
		if err := checkSchema(r.API, gjson.ParseBytes(t.Schema)); err != nil {
			return fmt.Errorf("invalid schema for the tool %s: %w", t.Name, err)
		}
	}
	return nil
}

func checkSchema(api API, root gjson.Result) error {
	if root.Get("type").Str != "object" {
		return errors.New(`the root must have the type "object"`)
	}
	for _, key := range []string{"anyOf", "oneOf", "allOf", "enum", "not"} {
		if root.Get(key).Exists() {
			return fmt.Errorf("%s is not supported at the top level", key)
		}
	}
	if api != Anthropic && !root.Get("properties").Exists() {
		return errors.New("object schema missing properties")
	}
	var walk func(v gjson.Result) error
	walk = func(v gjson.Result) (err error) {
		if api != Anthropic && v.Get("type").Str == "array" && !v.Get("items").Exists() {
			return errors.New("array schema missing items")
		}
		if ref := v.Get("$ref").Str; ref != "" && ref != "#" {
			target := root
			for part := range strings.SplitSeq(strings.TrimPrefix(ref, "#/"), "/") {
				target = target.Get(gjson.Escape(part))
			}
			if !target.Exists() {
				return fmt.Errorf("the reference %s leads nowhere", ref)
			}
		}
		v.ForEach(func(_, member gjson.Result) bool {
			if member.Type == gjson.JSON {
				err = walk(member)
			}
			return err == nil
		})
		return err
	}
	return walk(root)
}

// checkTranscript checks that calls and results pair up, and that reasoning came back.
func (s *Server) checkTranscript(r *Request) error {
	if len(r.Messages) == 0 {
		return errors.New("at least one message is required")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var open []string
	seen := map[string]bool{}
	for _, m := range r.Messages {
		if m.Role == "tool" {
			i := slices.Index(open, m.CallID)
			if i < 0 {
				return fmt.Errorf("the result for %q answers no call in the message before it", m.CallID)
			}
			open = slices.Delete(open, i, i+1)
			continue
		}
		if len(open) > 0 {
			break
		}
		for _, c := range m.Calls {
			switch thought := s.thoughts[r.Model+" "+c.ID]; {
			case c.ID == "" || seen[c.ID]:
				return fmt.Errorf("tool call ids must be unique and not empty: %q", c.ID)
			case !isIdentifier(c.Name, 64):
				return fmt.Errorf("the call %s has the invalid name %q", c.ID, c.Name)
			case !json.Valid([]byte(c.Args)) || !strings.HasPrefix(c.Args, "{"):
				return fmt.Errorf("the arguments of %s are not a JSON object", c.ID)
			case thought != "" && thought != m.Reasoning:
				return fmt.Errorf("the reasoning that came with the call %s must be passed back unchanged", c.ID)
			}
			seen[c.ID], open = true, append(open, c.ID)
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("these tool calls have no result right after them: %s", strings.Join(open, ", "))
	}
	return nil
}

// addFile checks that data is base64 of the given type, whose first word is kind.
func (m *Message) addFile(kind, mediaType, data string) error {
	content, err := base64.StdEncoding.DecodeString(data)
	if err != nil {
		return fmt.Errorf("a file is not base64: %w", err)
	}
	supported := []string{"image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf"}
	if !strings.HasPrefix(mediaType, kind) || !slices.Contains(supported, mediaType) {
		return fmt.Errorf("the media type %q is not supported here", mediaType)
	}
	if found := http.DetectContentType(content); found != mediaType {
		return fmt.Errorf("a file is said to be %s, and is %s", mediaType, found)
	}
	m.Files = append(m.Files, mediaType)
	return nil
}

func (m *Message) addDataURL(kind, url string) error {
	mediaType, data, _ := strings.Cut(strings.TrimPrefix(url, "data:"), ";base64,")
	return m.addFile(kind, mediaType, data)
}
