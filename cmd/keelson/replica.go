package main

import (
	"context"
	"errors"
	"sync"
	"time"

	"keelson/internal/daemon"
	"keelson/internal/pulls"
	"keelson/internal/relay"
	"keelson/internal/replicas"
	"keelson/internal/slack"
)

// What one replica hears, and every replica must act on.
const (
	pushTopic       = "push"
	forgeTopic      = "forge"
	orderTopic      = "order"
	abortTopic      = "abort"
	reconsiderTopic = "reconsider"
)

// mailInterval bounds the delay of a report whose ring was lost.
const mailInterval = 10 * time.Second

// voices are the parts that speak for the whole fleet, and so run only on the leader. Either may be nil.
type voices struct {
	notifier *slack.Notifier
	pulls    *pulls.Options
}

// listeners says what each topic sets off.
func (s *station) listeners() map[string]func(cluster string) {
	return map[string]func(string){
		pushTopic:       func(string) { s.daemon.Pushed() },
		orderTopic:      func(string) { s.daemon.Ordered() },
		abortTopic:      func(cluster string) { go s.daemon.Aborted(cluster) },
		reconsiderTopic: func(cluster string) { go s.daemon.Reconsider(cluster) },
		forgeTopic: func(string) {
			if s.pulls != nil {
				s.pulls.Poke()
			}
		},
	}
}

// workAlone gives the voices to a daemon that has no replicas.
func (s *station) workAlone(options *daemon.Options, with voices) {
	listeners := s.listeners()
	s.ring = func(topic, cluster string) { listeners[topic](cluster) }
	if with.notifier != nil {
		options.Reporter, s.aides = with.notifier, append(s.aides, with.notifier.Run)
	}
	if with.pulls != nil {
		service := pulls.New(*with.pulls)
		options.Pulls, s.aides = service, append(s.aides, service.Run)
	}
}

// join makes the daemon a replica, which reaches the voices through a relay.
func (s *station) join(options *daemon.Options, with voices, leases replicas.Options) (err error) {
	var mail *relay.Relay
	leases.Daemon, leases.Log = options.Name, s.log
	leases.Ailing = func() bool { return s.daemon.Ailing() }
	leases.Hold = func(ctx context.Context, share string) { mail.Around(ctx, func() { s.daemon.Hold(ctx, share) }) }
	leases.Lead = func(ctx context.Context) {
		var speaking sync.WaitGroup
		speaking.Go(func() { mail.Lead(ctx) })
		mail.Around(ctx, func() { s.daemon.Lead(ctx) })
		speaking.Wait()
	}
	if s.replica, err = replicas.New(leases); err != nil {
		return err
	}
	listeners := s.listeners()
	for topic, heard := range listeners {
		s.replica.Listen(topic, heard)
	}
	relayed := relay.Options{
		Store: options.Store, Daemon: options.Name, Replica: s.replica.Identity(), Bell: s.replica,
		Interval: min(options.Interval, mailInterval), Log: s.log, Wake: listeners[reconsiderTopic],
	}
	if with.notifier != nil {
		relayed.Notifier = func() relay.Notifier { return with.notifier.Successor() }
	}
	if with.pulls != nil {
		relayed.Pulls = func() relay.Pulls { return pulls.New(*with.pulls) }
	}
	mail = relay.New(relayed)
	if with.notifier != nil {
		options.Reporter = mail
	}
	if with.pulls != nil {
		options.Pulls = mail
	}
	options.Replicated, options.Offer = true, s.replica.Offer
	options.Collectors = append(options.Collectors, s.replica.Collectors()...)
	s.ring, s.aides = s.replica.Ring, append(s.aides, mail.Run)
	return nil
}

// work runs the daemon, and its part among the replicas if it has one, until ctx ends or either fails.
func (s *station) work(ctx context.Context) error {
	if s.replica == nil {
		return s.daemon.Run(ctx)
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	left := make(chan error, 1)
	go func() {
		defer stop()
		left <- s.replica.Run(ctx)
	}()
	return errors.Join(s.daemon.Run(ctx), <-left)
}
