package testkit

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
)

// FilesWith returns the paths, relative to a folder, of the files below it that contain a text.
func FilesWith(dir, text string) (paths []string) {
	for {
		// A server can remove or replace a file during the search, and the text may have moved to a file that was already read.
		paths = nil
		err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			content, err := os.ReadFile(path)
			if bytes.Contains(content, []byte(text)) {
				paths = append(paths, Must(filepath.Rel(dir, path)))
			}
			return err
		})
		if _, dirErr := os.Stat(dir); !os.IsNotExist(err) || dirErr != nil {
			return Must(paths, err)
		}
	}
}

// FilesWith returns the server's files that contain a text.
func (n *NATS) FilesWith(text string) []string { return FilesWith(n.options.StoreDir, text) }
