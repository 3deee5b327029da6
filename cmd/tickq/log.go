package main

import (
	"io"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// newLogger writes lines for people to a terminal, and JSON to anything else. It
// drops no line, as zap's own presets do under load, and adds no stack traces.
func newLogger(w io.Writer, terminal bool, level zapcore.Level) *zap.Logger {
	config := zapcore.EncoderConfig{
		TimeKey: "time", LevelKey: "level", MessageKey: "msg",
		EncodeTime:     func(t time.Time, to zapcore.PrimitiveArrayEncoder) { to.AppendString(t.UTC().Format(logTime)) },
		EncodeLevel:    zapcore.LowercaseLevelEncoder,
		EncodeDuration: zapcore.StringDurationEncoder,
	}
	encoder := zapcore.NewJSONEncoder(config)
	if terminal {
		config.EncodeLevel, config.ConsoleSeparator = zapcore.CapitalLevelEncoder, "  "
		config.EncodeTime = zapcore.RFC3339TimeEncoder
		encoder = zapcore.NewConsoleEncoder(config)
	}
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(safeWriter{w})), level), zap.ErrorOutput(zapcore.AddSync(io.Discard)))
}

// logTime is RFC 3339 with the database's precision, so that a manual tick's fire time shows whole.
const logTime = "2006-01-02T15:04:05.999999Z07:00"
