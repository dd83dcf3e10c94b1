package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"strings"
)

// links are the resources to which a GitHub payload links from a repository. A user has the first ten.
var links = strings.Fields(`followers following gists starred subscriptions organizations repos events received_events avatar forks keys
	collaborators teams hooks issue_events assignees branches tags blobs git_tags git_refs trees statuses languages stargazers contributors
	subscribers commits git_commits comments issue_comment contents compare merges archive downloads issues pulls milestones notifications`)

// payloadOf returns the JSON object of the event with an id. It has about 7 KB in the shape of a pull request from GitHub: many
// similar URLs, and some hashes that do not compress. The application can compute it too, and so check what it gets.
func payloadOf(id string) json.RawMessage {
	hash := func(of any) string { return fmt.Sprintf("%.20x", sha256.Sum256(fmt.Append(nil, id, " ", of))) }
	object := func(path string, links []string) map[string]any {
		fields := map[string]any{"id": crc32.ChecksumIEEE([]byte(id + path)), "node_id": hash(path), "url": "https://api.example.com/" + path}
		for _, link := range links {
			fields[link+"_url"] = "https://api.example.com/" + path + "/" + link
		}
		return fields
	}
	pullRequest := object("repos/acme/shop/pulls/"+id, links[28:])
	pullRequest["user"], pullRequest["title"] = object("users/"+hash("author")[:8], links[:10]), "Update the dependencies for "+id
	var commits []string
	for i := range 12 {
		commits = append(commits, "* "+hash(i)+" Raise the version of a library")
	}
	pullRequest["body"] = strings.Join(commits, "\n")
	repository := object("repos/acme/shop", links)
	repository["owner"] = object("users/acme", links[:10])
	payload, _ := json.Marshal(map[string]any{ // These types cannot fail.
		"action": "opened", "pull_request": pullRequest, "repository": repository, "sender": pullRequest["user"],
	})
	return payload
}
