package charts

import (
	"net/http"
	"time"
)

func (s *Store) SetClock(now func() time.Time) { s.now = now }

func (s *Store) SetTransport(transport http.RoundTripper) { s.transport = transport }

func (s *Store) SetRoom(bytes int64) { s.room = bytes }
