package schema

import (
	"path"
	"slices"
	"strings"

	"keelson/schema/internal/tree"
)

// localChannels lists the files of a cluster's channels that are in the repository.
func (d *document) localChannels() (files []string) {
	for i, channel := range d.cluster.Spec.Channels {
		if d.sound(tree.Index("spec.addons", i)) && !strings.Contains(channel.Manifest, "://") {
			files = append(files, channel.Manifest)
		}
	}
	return files
}

// channelSet is the files of channels, and their folders.
type channelSet struct{ files, folders pathSet }

func (s channelSet) add(files []string) {
	for _, file := range files {
		s.files[file], s.folders[path.Dir(file)] = true, true
	}
}

// belongsTo reports whether a unit is one of the channels, or a manifest below one's folder.
func (u *unit) belongsTo(channels channelSet) bool {
	return channels.files[u.files[0]] && !slices.ContainsFunc(u.documents, (*document).isOurs) || channels.folders.holds(u.files[0]) && u.isForeign()
}
