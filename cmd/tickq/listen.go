package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/tickq/tickq/cmd/internal/monitor"
	"github.com/tickq/tickq/cmd/internal/web"
	"github.com/tickq/tickq/cmd/internal/web/access"
	"github.com/tickq/tickq/store"
)

// shortToken is the length below which a token may well be guessed.
const shortToken = 16

// listenFlags say where the console, the API, /metrics and /healthz are served.
type listenFlags struct{ address, prefix string }

func (f *listenFlags) addListenFlags(cmd *cobra.Command, defaultAddress string) {
	cmd.Flags().StringVar(&f.address, "listen", defaultAddress, "serve the console, the API, /metrics and /healthz at `ADDR`, such as 127.0.0.1:8080")
	cmd.Flags().Func("path-prefix", "serve under `PATH` too, for a proxy that passes it on, such as /tickq", func(text string) (err error) {
		f.prefix, err = web.ParsePrefix(text)
		return err
	})
}

// listener is a site on its port. The zero value, for a process without one, does nothing.
type listener struct {
	site   *web.Site
	server *http.Server
}

// listen opens no port unless the address and the tokens go together.
func (f *listenFlags) listen(log *zap.Logger) (listener, error) {
	if f.address == "" {
		return listener{}, nil
	}
	address, err := net.ResolveTCPAddr("tcp", f.address)
	if err != nil {
		return listener{}, usagef("--listen: %.60q is not a host and a port: write one like 127.0.0.1:8080, or :8080 for every interface", f.address)
	}
	guard, err := access.NewGuard(tokenIn("TICKQ_TOKEN", log), tokenIn("TICKQ_READ_TOKEN", log), address.IP.IsLoopback())
	if err != nil {
		return listener{}, fmt.Errorf("--listen %s: %w", f.address, err)
	}
	port, err := net.ListenTCP("tcp", address)
	if err != nil {
		return listener{}, fmt.Errorf("--listen: %w", err)
	}
	site := web.New(guard, f.prefix, log)
	server := site.Server(log)
	go func() {
		if err := server.Serve(port); !errors.Is(err, http.ErrServerClosed) {
			log.Error("serve HTTP", zap.Error(err))
		}
	}()
	log.Info("listening", zap.Stringer("address", port.Addr()))
	if token := guard.MadeUp(); token != "" {
		// It goes past the log level, since there is no other way in.
		_ = log.Core().Write(zapcore.Entry{Time: time.Now(), Message: "open this link to sign in to the console"},
			[]zap.Field{zap.String("link", fmt.Sprintf("http://%s%s/?token=%s", port.Addr(), f.prefix, token))})
	}
	return listener{site, server}, nil
}

func tokenIn(variable string, log *zap.Logger) string {
	token := os.Getenv(variable)
	if token != "" && len(token) < shortToken {
		log.Warn("the token is short enough to guess; make one with: openssl rand -hex 20", zap.String("variable", variable))
	}
	return token
}

func (l listener) open(db *store.Store, watcher *monitor.Monitor) {
	if l.site != nil {
		l.site.Open(db, watcher)
	}
}

// close gives the requests under way a moment to be answered.
func (l listener) close() {
	if l.server == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if l.server.Shutdown(ctx) != nil {
		_ = l.server.Close()
	}
}
