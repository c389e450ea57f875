package e2e

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"keelson/internal/sandbox"
	"keelson/internal/sandbox/awsemu"
	"keelson/internal/sandbox/forgeemu"
	"keelson/internal/sandbox/tools"
	"keelson/internal/state"
)

// spreadCrew has three replicas, and a cluster in each of three accounts.
type spreadCrew struct {
	*crew
	// clusters and files are by account.
	clusters, files map[string]string
	holders         map[string]string
	limit           int
}

// With an hour between polls, a replica learns of a commit or an order only from the one that was told of it.
func TestReplicasShareTheAccountsAndSpeakAsOne(t *testing.T) {
	c := &spreadCrew{crew: newCrew(t), limit: 4, files: map[string]string{"default": smallFile}, clusters: map[string]string{
		"default": small, "111111111111": "second.example.com", "222222222222": "third.example.com",
	}}
	for account, name := range c.clusters {
		if account != "default" {
			c.files[account] = c.addClusterIn(account, name)
		}
		for _, group := range []string{"merged", "pressed"} {
			c.write(c.groupFile(account, group), strings.Replace(groupNamed(group), "maxSize: 4", "maxSize: 2", 1))
		}
	}
	c.push("Add three clusters")
	c.apply(0)
	for _, name := range []string{"one", "two", "three"} {
		c.join(name, "--interval", "1h")
	}
	c.settle()
	for _, r := range c.live {
		c.waitUntil(r.name+" shows every cluster in sync", func() bool {
			_, page := r.page("/")
			return strings.Contains(page, "<b>3</b> synced")
		})
	}

	c.runUnderWayShowsEverywhereAndTurnsALaptopAway()
	c.mergeApprovesOnEveryReplica()
	c.pressAtOneReplicaApprovesAtAnother()
	c.leaderIsKilledInMidApply()
	c.leaderStops()
	for _, r := range c.live {
		status, _ := r.stop()
		wantEqual(t, "the last replica's exit status", status, 0)
	}
	wantEqual(t, "the Leases that are left", len(c.crew.holders()), 0)
	c.catchUp()
	c.wantAtRest()
}

func (c *spreadCrew) groupFile(account, group string) string {
	return filepath.Join(filepath.Dir(c.files[account]), group+".yaml")
}

// settle waits for the deal, and has the forge call a follower if there is one.
func (c *spreadCrew) settle() {
	c.Helper()
	c.holders = c.awaitDeal(len(c.clusters))
	called := c.other()
	if len(c.live) > 1 {
		called = c.other(c.holders["leader"])
	}
	check(c, c.Forge.SetWebhook(called.url+"/hooks/forge", hookSecret))
}

// accountOf gives one that the leader holds, or one that it does not.
func (c *spreadCrew) accountOf(leader bool) string {
	accounts := slices.Sorted(maps.Keys(c.clusters))
	return accounts[slices.IndexFunc(accounts, func(account string) bool { return (c.holders[account] == c.holders["leader"]) == leader })]
}

// raiseLimits makes a commit that changes every cluster.
func (c *spreadCrew) raiseLimits(subject string) {
	c.Helper()
	var edits []forgeemu.Edit
	for _, file := range c.files {
		edits = append(edits, forgeemu.Replace(file, fmt.Sprint("maxSize: ", c.limit), fmt.Sprint("maxSize: ", c.limit+1)))
	}
	c.limit++
	c.AWS.ForgetCalls()
	c.did(c.Forge.Commit(c.Context(), "main", subject, edits...))
}

func (c *spreadCrew) wantOneMessageAndOneWriterEach(subject string) {
	c.Helper()
	c.awaitSlack(subject, "Applied: "+strings.Join(slices.Sorted(maps.Values(c.clusters)), ", "))
	wantEqual(c, "the messages on "+subject, len(c.messages(subject)), 1)
	for account, name := range c.clusters {
		wantEqual(c, "the writers of "+name, c.writers(name), c.holders[account])
	}
}

// stall keeps the reply to a cluster's next change of a scaling group back, until release is called.
func (c *spreadCrew) stall(cluster string) (reached <-chan struct{}, release func()) {
	arrived, released := make(chan struct{}), make(chan struct{})
	c.AWS.Inject(awsemu.After(awsemu.On(awsemu.AutoScaling, "UpdateAutoScalingGroup").Mentioning(cluster).Times(1), func(awsemu.Call) {
		close(arrived)
		<-released
	}))
	release = sync.OnceFunc(func() { close(released) })
	c.Cleanup(release)
	return arrived, release
}

func (c *spreadCrew) await(reached <-chan struct{}) {
	c.Helper()
	select {
	case <-reached:
	case <-c.patiently().Done():
		c.Fatal("the commit never reached the cloud")
	}
}

func (c *spreadCrew) runUnderWayShowsEverywhereAndTurnsALaptopAway() {
	account := c.accountOf(false)
	name := c.clusters[account]
	reached, release := c.stall(name)
	c.raiseLimits("Allow more workers")
	c.await(reached)
	for _, r := range c.live {
		var link []string
		c.waitUntil(r.name+" shows the run under way", func() bool {
			_, page := r.page("/clusters/" + name)
			link = regexp.MustCompile(`(/clusters/[^"]+)">A run is under way`).FindStringSubmatch(page)
			return link != nil
		})
		status, page := r.page(link[1])
		wantEqual(c, "the status of the run's page", status, http.StatusOK)
		c.wantText(page, "Allow more workers")
	}
	// The laptop still has the definition from before the commit.
	c.wantText(c.apply(1, "--cluster", name).stdout, "the cluster is locked by process")
	release()
	c.wantOneMessageAndOneWriterEach("Allow more workers")
}

func (c *spreadCrew) mergeApprovesOnEveryReplica() {
	var edits []forgeemu.Edit
	for account := range c.clusters {
		edits = append(edits, forgeemu.Remove(c.groupFile(account, "merged")))
	}
	pull := c.propose(forgeemu.Proposal{Title: "Remove a group everywhere"}, edits...)
	c.awaitComment(pull, "Merging approves these", slices.Collect(maps.Values(c.clusters))...)
	c.did(c.Forge.AwaitStatus(c.patiently(), pull.Head, "success"))
	c.AWS.ForgetCalls()
	c.merge(pull, forgeemu.Squash)
	c.awaitComment(pull, "After the merge: 3 applied", "who merged pull request 1")
	c.wantOneMessageAndOneWriterEach("Remove a group everywhere")
	wantEqual(c, "the comments", len(c.Forge.Comments(pull.Number)), 2)
	verdicts := slices.DeleteFunc(c.Forge.Statuses(pull.Head), func(s forgeemu.Status) bool { return s.State == "pending" })
	wantEqual(c, "the statuses with a verdict", len(verdicts), 1)
}

func (c *spreadCrew) pressAtOneReplicaApprovesAtAnother() {
	account := c.accountOf(false)
	c.did(c.Forge.Commit(c.Context(), "main", "Remove a group unseen", forgeemu.Remove(c.groupFile(account, "pressed"))))
	onCall := onCallDaemon{daemon: c.daemon, app: c.Slack.Interactive(), ctx: c.patiently()}
	onCall.app.RequestURL, onCall.app.Patience = c.other(c.holders["leader"], c.holders[account]).url+"/hooks/slack", time.Minute
	onCall.wantAnswer(onCall.offering("approve", "AutoScalingGroup pressed"), "approve", onCallUser, "approved plan")
	c.awaitSlack("Remove a group unseen", "Applied: "+c.clusters[account], "AutoScalingGroup pressed")
}

func (c *spreadCrew) leaderIsKilledInMidApply() {
	const subject = "Outlast a crash"
	leader, account := c.live[c.holders["leader"]], c.accountOf(true)
	reached, release := c.stall(c.clusters[account])
	c.raiseLimits(subject)
	c.await(reached)
	c.awaitSlack(subject)
	stored := func(name string) string {
		return c.object(new(sandbox.StateBucket), "sandbox/journal/daemons/default/"+name+".json")
	}
	c.waitUntil("the message and the run are in the state store", func() bool {
		return strings.Contains(stored("slack"), subject) && strings.Contains(stored("shares/"+account), "unfinished")
	})
	leader.kill()
	release()
	delete(c.live, leader.name)
	before := c.holders
	c.settle()
	c.waitUntil("the message has ended", func() bool {
		return len(c.messages(append(slices.Collect(maps.Values(c.clusters)), subject)...)) > 0 &&
			len(c.messages(subject, "Applying"))+len(c.messages(subject, "Interrupted")) == 0
	})
	wantEqual(c, "the messages on the commit", len(c.messages(subject)), 1)
	for other, holder := range before {
		if holder != leader.name {
			wantEqual(c, "the holder of "+other, c.holders[other], holder)
		}
	}
}

func (c *spreadCrew) leaderStops() {
	leader := c.live[c.holders["leader"]]
	status, _ := leader.stop()
	wantEqual(c, "the exit status", status, 0)
	if holders := c.crew.holders(); slices.Contains(slices.Collect(maps.Values(holders)), leader.name) {
		c.Errorf("%s has left Leases to run out: %v", leader.name, holders)
	}
	delete(c.live, leader.name)
	c.settle()
	c.raiseLimits("Go on alone")
	c.wantOneMessageAndOneWriterEach("Go on alone")
}

func TestWriterThatWakesAfterItsLockHasEndedWritesNothing(t *testing.T) {
	w := cloudWorld(t).withSmallCluster()
	w.edit(smallFile, "203.0.113.128/25", "203.0.113.128/25, 192.0.2.0/24", "maxSize: 4", "maxSize: 7")
	var said bytes.Buffer
	sleeper, started, frozen := w.command(t.Context(), w.applyArgs()...), make(chan struct{}), make(chan error, 1)
	sleeper.Stdout, sleeper.Stderr = &said, &said
	w.AWS.Inject(awsemu.After(awsemu.On(awsemu.EC2, "AuthorizeSecurityGroupIngress").Times(1), func(awsemu.Call) {
		<-started
		frozen <- sleeper.Process.Signal(syscall.SIGSTOP)
	}))
	check(t, sleeper.Start())
	close(started)
	select {
	case err := <-frozen:
		check(t, err)
	case <-time.After(tools.Patience):
		t.Fatal("the first writer never began")
	}

	// S3 gives times in whole seconds.
	time.Sleep(state.DefaultLockTime + 2*time.Second)
	w.edit(smallFile, "maxSize: 7", "maxSize: 9")
	w.apply(0)
	w.AWS.ForgetCalls()
	check(t, sleeper.Process.Signal(syscall.SIGCONT))
	_ = sleeper.Wait() // Its status says more.
	wantEqual(t, "the first writer's status", sleeper.ProcessState.ExitCode(), 1)
	w.wantText(said.String(), "lost the cluster's lock")
	// It may still put its run on record, which takes no lock.
	if writes := w.AWS.Calls(awsemu.Writes(), func(call awsemu.Call) bool { return !strings.Contains(call.Path, "/journal/history/") }); len(writes) > 0 {
		t.Errorf("it wrote %v", writes)
	}
	wantEqual(t, "the group's limit", *w.scalingGroup("workers").MaxSize, 9)
}
