package logs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"
)

type written struct {
	Message, Error, Cluster string
	Repeats                 int
	Clusters                []string
}

type page struct {
	mutex sync.Mutex
	lines []written
}

func (p *page) Write(event []byte) (int, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.lines = append(p.lines, written{})
	return len(event), json.Unmarshal(event, &p.lines[len(p.lines)-1])
}

// take gives the lines since the last call, and how many events they stand for.
func (p *page) take() (lines []written, events int) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	lines, p.lines = p.lines, nil
	for _, l := range lines {
		events += max(l.Repeats, 1)
	}
	return lines, events
}

func TestAThousandClustersThatFailForADayAreCountedAndHideNoOtherCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out page
		log := zerolog.New(Counting(&out))
		fail := func(i, round int) {
			name := fmt.Sprintf("c%d.example.com", i)
			log.Warn().Str("cluster", name).Err(fmt.Errorf("reading %s/record.json: request %d: dial 10.0.0.%d: connection refused", name, round, i%200)).Msg("run finished")
		}
		const rounds = 24
		for round := range rounds {
			for i := range 1000 {
				fail(i, round)
			}
			log.Info().Msg("new commit")
			for range 6 {
				time.Sleep(10 * time.Minute)
				fail(0, round)
			}
		}
		log.Warn().Str("cluster", "odd").Err(errors.New("create VPC: too many")).Msg("run finished")
		time.Sleep(time.Hour)

		lines, events := out.take()
		if want := rounds*1007 + 1; events != want || len(lines) > 130 {
			t.Errorf("%d lines stand for %d events, of %d", len(lines), events, want)
		}
		if summary := lines[inFull+1]; summary.Repeats != 1000-inFull || len(summary.Clusters) != mostClusters || !strings.HasSuffix(summary.Error, "refused") {
			t.Errorf("the first summary is %+v", summary)
		}
		if !slices.ContainsFunc(lines, func(l written) bool { return l.Cluster == "odd" && l.Repeats == 0 }) {
			t.Error("the other cause is missing")
		}
		fail(1, 0)
		if lines, _ := out.take(); len(lines) != 1 {
			t.Errorf("a cause that came back after an hour got the lines %v", lines)
		}
	})
}

func TestWarningsThatEachAskForSomethingAreAllWritten(t *testing.T) {
	var out page
	log := zerolog.New(Counting(&out))
	for i := range 50 {
		log.Warn().Str("next", fmt.Sprint("keelson approve c", i)).Msg("held for approval")
	}
	if lines, _ := out.take(); len(lines) != 50 {
		t.Errorf("%d lines were written", len(lines))
	}
}

type deadServer struct{}

func (deadServer) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("connection refused")
}

func TestAnElectionWithNoAPIServerTakesAFewLinesAnHour(t *testing.T) {
	var out page
	synctest.Test(t, func(t *testing.T) {
		AdoptKubernetes(zerolog.New(Counting(&out)).Level(zerolog.InfoLevel))
		defer klog.ClearLogger()
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{
			Lock: &resourcelock.LeaseLock{
				LeaseMeta:  metav1.ObjectMeta{Namespace: "default", Name: "lease"},
				Client:     coordination.NewForConfigOrDie(&rest.Config{Host: "https://api.invalid", Transport: deadServer{}}),
				LockConfig: resourcelock.ResourceLockConfig{Identity: "me"},
			},
			LeaseDuration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 2 * time.Second,
			Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) {}, OnStoppedLeading: func() {}},
		})
	})
	if lines, events := out.take(); events < 500 || len(lines) > 12 || !strings.Contains(lines[0].Error, "connection refused") {
		t.Errorf("%d events took the lines %+v", events, lines)
	}
}
