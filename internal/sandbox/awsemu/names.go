package awsemu

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
)

var (
	// ID matches the ids that EC2 makes up.
	ID = regexp.MustCompile(`\b(vpc|subnet|sgr|sg|dopt|igw|nat|rtbassoc|rtb|eipalloc|eipassoc|eni-attach|eni|vol|snap|lt|key|acl|vpce|vpc-cidr-assoc|i|r)-[0-9a-f]{8,17}\b`)
	// madeUp matches what else differs from run to run: digests, the ids of runs and of other services, and addresses that are no range.
	madeUp = regexp.MustCompile(`\b\d{8}-\d{6}-\d{3}[a-z0-9]{4}\b|[0-9a-f]{16,}|\b[A-Z0-9]{13,}\b|\b\d+\.\d+\.\d+\.\d+(:\d+|/\d+)?`)
	index  = regexp.MustCompile(`\.\d+`)
)

// Mask takes from a text the digests, addresses and ids other than EC2's, which differ from run to run.
func Mask(text string) string {
	return madeUp.ReplaceAllStringFunc(text, func(found string) string {
		if strings.Contains(found, "/") {
			return found
		}
		return "*"
	})
}

// Namer gives a call the same name in every run, whatever ids were made up and whichever call came first.
// The name is the action, a hash of what is asked, and how often that has been asked: "CreateSubnet-3fa2c1-1".
// Calls that differ only in an unnamed resource, such as an instance, are told apart by their order.
type Namer struct {
	mu    sync.Mutex
	names map[string]string // id to Name tag
	asked map[string]int
}

// Name counts the call as one more attempt.
func (n *Namer) Name(call Call) string {
	parts := []string{call.Service, call.Region, call.Path}
	if call.Service != S3 {
		parts = append(parts, string(sortedJSON(call.Body)))
	}
	for name, values := range call.Params {
		if name == pagingOf(call.Service).tokenParam {
			parts = append(parts, name)
		} else if name != "ClientToken" && !strings.HasSuffix(name, "UserData") {
			parts = append(parts, index.ReplaceAllString(name, "")+"="+values[0])
		}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for i, part := range parts {
		parts[i] = Mask(ID.ReplaceAllStringFunc(part, func(id string) string {
			return id[:strings.LastIndex(id, "-")+1] + n.names[id]
		}))
	}
	slices.Sort(parts)
	sum := sha256.Sum256([]byte(strings.Join(parts, "\n")))
	identity := fmt.Sprintf("%s-%x", call.Action, sum[:3])
	if n.asked == nil {
		n.asked = map[string]int{}
	}
	n.asked[identity]++
	return fmt.Sprint(identity, "-", n.asked[identity])
}

// sortedJSON puts a body's keys in order, since the SDK writes a map's in any. Other text stays as it is.
func sortedJSON(body []byte) []byte {
	var value any
	if json.Unmarshal(body, &value) == nil {
		body, _ = json.Marshal(value) // It was decoded from JSON.
	}
	return body
}

// Learn notes the names of the EC2 resources that a reply makes or lists. It must see it before the caller does.
func (n *Namer) Learn(call Call, reply Reply) {
	at := slices.IndexFunc(kinds(), func(k kind) bool { return k.create == call.Action || k.list == call.Action })
	if call.Service != EC2 || at < 0 || !reply.ok() {
		return
	}
	root, err := parseXML(reply.Body)
	if err != nil {
		return
	}
	k := kinds()[at]
	if call.Write {
		n.note(root.value(k.id), call.tag("Name"))
	} else if list := root.find(k.holder); list != nil {
		for _, item := range list.Children {
			n.note(item.value(k.id), item.tag("Name"))
		}
	}
}

func (n *Namer) note(id, name string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.names == nil {
		n.names = map[string]string{}
	}
	n.names[id] = cmp.Or(n.names[id], name)
}

// tag gives the value of a tag that an EC2 create sets.
func (c Call) tag(key string) string {
	for name, values := range c.Params {
		if stem, isKey := strings.CutSuffix(name, ".Key"); isKey && strings.HasPrefix(name, "TagSpecification.") && values[0] == key {
			return c.Params.Get(stem + ".Value")
		}
	}
	return ""
}

// tag gives the value of one of an EC2 item's tags.
func (e *element) tag(key string) string {
	if tags := e.find("tagSet"); tags != nil {
		for _, tag := range tags.Children {
			if tag.value("key") == key {
				return tag.value("value")
			}
		}
	}
	return ""
}

// Created gives the id or name of what a successful call has made, if it is of a kind that can be hidden.
func Created(call Call, reply Reply) string {
	k, creates := createdBy(call)
	if !creates || !reply.ok() {
		return ""
	}
	root, err := parseXML(reply.Body)
	if err != nil {
		return ""
	}
	return cmp.Or(root.value(k.id), call.Params.Get(k.id))
}
