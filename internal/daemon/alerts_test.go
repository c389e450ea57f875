package daemon

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"keelson/internal/history"
	"keelson/internal/sandbox/tools"
	"keelson/reconcile"
)

const alertExamples = "../../examples/prometheus/"

func TestTheExampleAlertsPassPromtool(t *testing.T) {
	promtool, err := exec.LookPath("promtool")
	if err != nil && os.Getenv("CI") == "" {
		t.Skipf("%v: install Prometheus", err)
	} else if err != nil {
		t.Fatal(err)
	}
	for _, args := range [][]string{{"check", "rules", alertExamples + "alerts.yaml"}, {"test", "rules", alertExamples + "alerts_test.yaml"}} {
		if _, err := tools.Run(t.Context(), exec.Command(promtool, args...)); err != nil {
			t.Error(err)
		}
	}
}

func TestTheExampleAlertsNameOnlyMetricsAndStatesThatExist(t *testing.T) {
	rules, err := os.ReadFile(alertExamples + "alerts.yaml")
	if err != nil {
		t.Fatal(err)
	}
	descriptions := make(chan *prometheus.Desc, 1000)
	newMetrics(Options{Reporter: struct{ Reporter }{}}).registry.Describe(descriptions)
	close(descriptions)
	var described strings.Builder
	for description := range descriptions {
		described.WriteString(description.String())
	}
	states := map[string][]string{
		"keelson_cluster_state": {string(history.Failed), string(history.Locked), string(history.Invalid), string(history.Refused), string(history.Held)},
		"keelson_rollouts":      {string(history.RolloutStopped), string(history.RolloutUnhealthy), string(history.RolloutHeld)},
		"keelson_roll_state":    {string(rollStalled), string(reconcile.RollHalted)},
	}
	uses := regexp.MustCompile(`(keelson_\w+)(?:\{state=~?"([^"]+)")?`).FindAllStringSubmatch(string(rules), -1)
	if len(uses) == 0 {
		t.Fatal("the rules name no metric")
	}
	for _, use := range uses {
		if !strings.Contains(described.String(), `"`+use[1]+`"`) {
			t.Errorf("the daemon has no metric %s", use[1])
		}
		for state := range strings.SplitSeq(use[2], "|") {
			if state != "" && !slices.Contains(states[use[1]], state) {
				t.Errorf("%s has no state %q", use[1], state)
			}
		}
	}
}
