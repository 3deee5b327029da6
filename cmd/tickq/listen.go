package main

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/tickq/tickq/cmd/internal/monitor"
)

// site is what --listen serves. Until it has routes it answers 503, so that a
// probe can tell a node that waits for its database from one that is gone.
type site struct {
	server http.Server
	routes atomic.Pointer[http.ServeMux]
}

// listen starts a site. With no address it returns one that nobody can reach.
func listen(address string, log *zap.Logger) (*site, error) {
	s := &site{}
	if address == "" {
		return s, nil
	}
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, usagef("--listen: %.60q is not a host and a port: write one like 127.0.0.1:8080, or :8080 for every interface", address)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	s.server = http.Server{Handler: s, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, ErrorLog: zap.NewStdLog(log)}
	log.Info("listening", zap.Stringer("address", listener.Addr()))
	go func() {
		if err := s.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("serve HTTP", zap.Error(err))
		}
	}()
	return s, nil
}

// open gives the site its routes.
func (s *site) open(watcher *monitor.Monitor) {
	routes := http.NewServeMux()
	routes.Handle("GET /healthz", watcher.Health())
	routes.Handle("GET /metrics", watcher.Metrics())
	s.routes.Store(routes)
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if routes := s.routes.Load(); routes != nil {
		routes.ServeHTTP(w, r)
		return
	}
	http.Error(w, "waiting for the database", http.StatusServiceUnavailable)
}

func (s *site) close() { _ = s.server.Close() }
