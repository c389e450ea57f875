package awsemu

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"sync/atomic"
	"time"
)

// issuer hands out session credentials on loopback, as ECS and EKS do to a container. They say
// that they last for hours, and so the caller learns of an early end only from a refused call.
type issuer struct {
	*httptest.Server
	// generation is that of the keys which are still good.
	generation atomic.Int64
}

var sessionKey = regexp.MustCompile(`Credential=ASIASANDBOX(\d+)/`)

func startIssuer() *issuer {
	i := &issuer{}
	i.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string]any{ // The caller may be gone.
			"AccessKeyId": fmt.Sprint("ASIASANDBOX", i.generation.Load()), "SecretAccessKey": dummyKey, "Token": dummyKey,
			"Expiration": time.Now().Add(6 * time.Hour).UTC().Format(time.RFC3339),
		})
	}))
	return i
}

// refuses reports whether a call's keys have expired. With expire, they do so now. Other keys than the issuer's never do.
func (i *issuer) refuses(call Call, expire bool) bool {
	key := sessionKey.FindStringSubmatch(call.Header.Get("Authorization"))
	if key == nil {
		return false
	}
	generation, _ := strconv.ParseInt(key[1], 10, 64) // It is digits.
	if expire {
		i.generation.CompareAndSwap(generation, generation+1)
	}
	return generation < i.generation.Load()
}

func expired(call Call) Error {
	const message = "The security token included in the request is expired"
	switch {
	case call.Service == EC2:
		return Error{Code: "RequestExpired", Message: "Request has expired."}
	case call.Service == S3:
		return Error{Code: "ExpiredToken", Message: "The provided token has expired."}
	case call.isJSON():
		return Error{Code: "ExpiredTokenException", Message: message}
	}
	return Error{"ExpiredToken", message, http.StatusForbidden}
}
