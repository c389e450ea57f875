package preview

import (
	"testing"

	"keelson/clouds"
)

func TestTheCommentSaysHowAChangeGoesThroughTheFleet(t *testing.T) {
	t.Parallel()
	const settings = "waves: [{name: first, labels: {name: dev}}, {name: rest}]\ndestroyLimit: 1\n"
	base := files{"keelson.yaml": settings, fileOf("dev"): define("dev", "", workers("web", 1, 4)), fileOf("prod"): define("prod", "", workers("web", 1, 4))}
	options, _ := (&cloud{exists: map[string][]clouds.Resource{"dev": {pool("web", 1, 4)}, "prod": {pool("web", 1, 4)}}}).options(t)
	p := New(options)

	both := propose(t, p, base, base.with(fileOf("dev"), define("dev", ""), fileOf("prod"), define("prod", "")), false)
	both.has("will be held after the merge", "2 destructive changes", "`first` (1 cluster), then `rest` (1 cluster)")
	both.lacks("changes the waves")

	loosened := propose(t, p, base, base.with("keelson.yaml", "destroyLimit: 9\n"), false)
	loosened.has("No cluster is affected", "changes the waves", "`destroyLimit` to 9")
}
