package clouds

import "context"

type routineKey struct{}

// Routine marks work that nobody waits for, such as a check for drift. Where
// calls are rationed, a provider lets those of other work go first.
func Routine(ctx context.Context) context.Context {
	return context.WithValue(ctx, routineKey{}, true)
}

// IsRoutine reports whether ctx comes from [Routine].
func IsRoutine(ctx context.Context) bool { return ctx.Value(routineKey{}) != nil }
