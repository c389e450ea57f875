package schema

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"keelson/schema/internal/tree"
)

// isSettingsName is also true of near misses. Those are refused, because
// ignoring one would change the owner of every resource.
func isSettingsName(name string) bool {
	return isDefinitionFile(name) && strings.EqualFold(strings.TrimPrefix(strings.TrimSuffix(name, path.Ext(name)), "."), "keelson")
}

func (l *loader) refuseMisnamedSettings() error {
	if l.alone {
		return nil
	}
	entries, err := fs.ReadDir(l.fsys, ".")
	if err != nil {
		return fmt.Errorf("looking for %s: %w", settingsFile, err)
	}
	for _, entry := range entries {
		if name := entry.Name(); name != settingsFile && isSettingsName(name) {
			l.report(l.bundles, tree.Problem{Position: tree.Position{File: name, Line: 1}, Rule: "settings",
				Message: "settings are read only from " + settingsFile, Fix: "rename the file"})
		}
	}
	return nil
}

func (l *loader) exists(name string) bool {
	_, err := fs.Lstat(l.fsys, name)
	return !l.alone && !errors.Is(err, fs.ErrNotExist)
}

// readSettings reads the settings file. Anything wrong with it stops every cluster.
func (l *loader) readSettings() (Settings, error) {
	if err := l.refuseMisnamedSettings(); err != nil {
		return Settings{}, err
	}

	d := &document{kind: kindSettings, root: &tree.Node{Kind: tree.Map}}
	if l.exists(settingsFile) {
		u := l.open(settingsFile, nil)
		content := tree.Content{Failures: u.failures}
		if len(u.failures) == 0 {
			content = l.parse(u)
		}
		d.problems = content.Failures
		for i, found := range content.Documents {
			d.problems = append(d.problems, found.Problems...)
			if i == 0 {
				d.root = found.Root
				continue
			}
			d.problems = append(d.problems, tree.Problem{Position: found.Root.Position, Rule: "settings",
				Message: "the settings file holds more than one document", Fix: "keep the settings in one, and definitions in other files"})
		}
	}
	var settings Settings
	err := l.schemas.check(d, &settings)
	d.checkWaves(settings.Waves)
	l.report(l.bundles, d.problems...)
	if len(d.problems) > 0 {
		// The default owner would be a guess.
		settings = Settings{}
	}
	return settings, err
}
