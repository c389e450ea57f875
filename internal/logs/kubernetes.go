package logs

import (
	"github.com/go-logr/logr"
	"github.com/rs/zerolog"
	"k8s.io/klog/v2"
)

// AdoptKubernetes sends what client-go would print by itself, such as each failed renewal
// of a Lease, to the log: its errors as warnings, and the rest for debugging. It holds for the whole process.
func AdoptKubernetes(log zerolog.Logger) {
	klog.SetLogger(logr.New(sink{log.With().Str("from", "client-go").Logger()}))
}

// sink leaves out client-go's values, which may be whole objects.
type sink struct{ log zerolog.Logger }

func (sink) Init(logr.RuntimeInfo)            {}
func (sink) Enabled(level int) bool           { return level == 0 }
func (s sink) WithValues(...any) logr.LogSink { return s }
func (s sink) WithName(string) logr.LogSink   { return s }

func (s sink) Info(_ int, message string, _ ...any)      { s.log.Debug().Msg(message) }
func (s sink) Error(err error, message string, _ ...any) { s.log.Warn().Err(err).Msg(message) }
