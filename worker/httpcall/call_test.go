package httpcall

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tickq/tickq/integration/testdb"
	"github.com/tickq/tickq/store"
	"github.com/tickq/tickq/worker"
)

func TestMain(m *testing.M) { os.Exit(testdb.Main(m)) }

type fataler interface{ Fatal(...any) }

func handlerOf(t fataler, c Call) worker.Handler {
	h, err := New(c)
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func try(ctx context.Context, t fataler, c Call, task store.Task) worker.TrialResult {
	return worker.Try(ctx, handlerOf(t, c), worker.Trial{Task: task, FireTime: time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC)})
}

func serve(t *testing.T, h http.HandlerFunc) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

// answer takes headers as names and values in turn.
func answer(code int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func TestRequest(t *testing.T) {
	t.Setenv("TOKEN", "t0ken-from-a-file\n")
	seen := make(chan string, 1)
	address := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		h := r.Header
		seen <- fmt.Sprint(r.Method, " ", r.RequestURI, " ", h["Authorization"], h["Content-Type"], h["Tickq-Args"], h["Tickq-Last-Done"],
			h["Tickq-Key"], string(body))
	})
	const key = "[sync/2027-03-01T00:00:00Z/0]"
	for want, c := range map[string]Call{
		`POST / [] [] [[1]] [] ` + key:                                           {URL: address},
		`POST / [] [application/json] [] [] ` + key + "[\n1]":                    {URL: address, ArgsAsBody: true},
		`PUT /a%20b?c=d%20e [] [application/json] [[1]] [] ` + key + `{}`:        {URL: address + "/a b?c=d e", Method: "put", Body: "{}"},
		`POST / [Bearer t0ken-from-a-file] [] [[1]] [] ` + key:                   {URL: address, Headers: map[string]string{"authorization": "Bearer ${TOKEN}"}},
		`POST / [Basic YTpi] [text/plain; charset=utf-8] [[1]] [] ` + key + `hi`: {URL: strings.Replace(address, "//", "//a:b@", 1), Body: "hi"},
	} {
		if got := try(t.Context(), t, c, store.Task{Name: "sync", Args: json.RawMessage("[\n1]")}); got.Err != nil {
			t.Fatal(got.Err)
		}
		if got := <-seen; got != want {
			t.Errorf("sent %s\nwant %s", got, want)
		}
	}
}

func TestAnyNameAndArgumentsSurviveAsHeaders(t *testing.T) {
	seen := make(chan http.Header, 1)
	c := Call{URL: serve(t, func(_ http.ResponseWriter, r *http.Request) { seen <- r.Header })}
	rapid.Check(t, func(t *rapid.T) {
		name, want := rapid.StringN(1, 30, -1).Draw(t, "name"), rapid.SliceOf(rapid.String()).Draw(t, "args")
		args, _ := json.MarshalIndent(want, "", "\t")
		if err := try(context.Background(), t, c, store.Task{Name: name, Args: args}).Err; err != nil {
			t.Fatal(err)
		}
		header := <-seen
		gotName, _ := url.PathUnescape(header.Get("Tickq-Task"))
		var got []string
		if err := json.Unmarshal([]byte(header.Get("Tickq-Args")), &got); err != nil || gotName != name || !reflect.DeepEqual(got, want) {
			t.Fatalf("sent %v", header)
		}
	})
}

func TestNothingIsResent(t *testing.T) {
	var requests atomic.Int32
	c := Call{Method: "GET", Headers: map[string]string{"Idempotency-Key": "k"}, URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) > 1 { // By now a kept connection would be in use.
			hangUp(w, r)
		}
	})}
	first, second := try(t.Context(), t, c, store.Task{}), try(t.Context(), t, c, store.Task{})
	if first.Err != nil || second.Err == nil || requests.Load() != 2 {
		t.Errorf("got %v and %v from %d requests", first.Err, second.Err, requests.Load())
	}
}

func TestAHugeBodyIsSearchedToItsEnd(t *testing.T) {
	got := try(t.Context(), t, Call{ExpectBody: "all done", URL: serve(t, func(w http.ResponseWriter, _ *http.Request) {
		for range 300 {
			_, _ = w.Write(make([]byte, 100_000))
		}
		_, _ = io.WriteString(w, "all ")
		w.(http.Flusher).Flush()
		_, _ = io.WriteString(w, "done")
	})}, store.Task{})
	if got.Err != nil || len(got.Output) > 70_000 || !strings.HasSuffix(got.Output, "all done") {
		t.Errorf("got %v and %d bytes", got.Err, len(got.Output))
	}
}

func TestNoURLOrSecretIsStored(t *testing.T) {
	echo := serve(t, func(w http.ResponseWriter, r *http.Request) {
		answer(500, fmt.Sprintln("Cannot POST", r.URL.Path, r.URL.Query().Encode(), r.Header["Authorization"], r.Header["X-Key"]))(w, r)
	})
	untrusted := httptest.NewUnstartedServer(nil)
	untrusted.Config.ErrorLog = quietLog
	untrusted.StartTLS()
	defer untrusted.Close()
	t.Setenv("KEY", "SECRET/key")
	for _, base := range []string{echo, serve(t, hangUp), untrusted.URL, "http://" + freeAddress(t)} {
		t.Setenv("HOOK", strings.Replace(base, "//", "//user:SECRET-password@", 1)+"/hooks/SECRET-path")
		got := try(t.Context(), t, Call{URL: "${HOOK}?k=${KEY}", Headers: map[string]string{"X-Key": "${KEY}"}}, store.Task{})
		stored := fmt.Sprint(got.Err, got.Message, got.Output)
		if got.Err == nil || strings.Contains(stored, "SECRET") || strings.Contains(stored, "127.0.0.1:") || strings.Contains(stored, "dXNlcj") {
			t.Errorf("stored %s", stored)
		}
	}
}

func TestMistakesNameTheirKeyAndQuoteNoSecret(t *testing.T) {
	t.Setenv("BARE", "SECRET.example")
	t.Setenv("LINES", "SECRET\r\nX-More: 1")
	const fine = "http://127.0.0.1/"
	for _, test := range []struct {
		Call
		key    string
		static bool
	}{
		{Call{}, "http.url", true},
		{Call{URL: "127.0.0.1/SECRET"}, "http.url", true},
		{Call{URL: "ftp://${BARE}"}, "http.url", true},
		{Call{URL: "http://127.0.0.1:SECRET/"}, "http.url", true},
		{Call{URL: "http:///SECRET"}, "http.url", true},
		{Call{URL: fine + "${TICKQ_DATE}"}, "http.url", true},
		{Call{URL: "${BARE}"}, "http.url", false},
		{Call{URL: fine, Method: "GET /"}, "http.method", true},
		{Call{URL: fine, Method: "head", ExpectBody: "ok"}, "http.expect_body", true},
		{Call{URL: fine, Body: "${NOT_SET_ANYWHERE}"}, "http.body", false},
		{Call{URL: fine, Headers: map[string]string{"A b": ""}}, "http.headers", true},
		{Call{URL: fine, Headers: map[string]string{"a": "", "A": ""}}, "http.headers", true},
		{Call{URL: fine, Headers: map[string]string{"tickq-key": ""}}, "http.headers", true},
		{Call{URL: fine, Headers: map[string]string{"A": "${LINES}"}}, "http.headers", false},
	} {
		_, err := New(test.Call)
		mistake, ok := errors.AsType[*store.TaskError](err)
		if !ok || mistake.Key != test.key || (test.Check() != nil) != test.static || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%+v: New gave %v and Check %v", test, err, test.Check())
		}
	}
}

func TestRetryAfter(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"": time.Hour, "soon": time.Hour, "-1": time.Hour, "0": firstPause, "120": 2 * time.Minute,
		"Mon, 01 Mar 2027 00:00:30 GMT": 30 * time.Second,
	} {
		if got := retryAfter(http.Header{"Retry-After": {text}, "Date": {"Mon, 01 Mar 2027 00:00:00 GMT"}}, time.Hour); got != want {
			t.Errorf("%q gave %v, want %v", text, got, want)
		}
	}
}
