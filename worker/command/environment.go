package command

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/tickq/tickq/worker"
	"github.com/tickq/tickq/worker/internal/secret"
)

func checkVariable(name, value string) error {
	switch {
	case name == "" || strings.ContainsRune(name, '='):
		return errors.New("is not a variable's name")
	case hasNUL(name) || hasNUL(value):
		return errNUL
	case secret.IsPerTick(name):
		return errors.New("is set by tickq for each tick")
	}
	return secret.Check(value)
}

// ownVariables expands Env.
func (c Command) ownVariables(secrets *secret.Set) (map[string]string, error) {
	own := make(map[string]string, len(c.Env))
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		value, err := secrets.Expand(c.Env[name])
		if err != nil {
			return nil, fmt.Errorf("%.140q %w", name, err)
		}
		own[name] = value
	}
	return own, nil
}

// environment is all that a command gets, but for the facts of its tick.
func (c Command) environment(as *account, dir string, own map[string]string) []string {
	set := map[string]string{}
	if as != nil {
		set["HOME"], set["USER"], set["LOGNAME"] = as.HomeDir, as.Username, as.Username
	}
	if dir != "" {
		set["PWD"] = dir
	}
	maps.Copy(set, own)

	names := slices.Sorted(maps.Keys(set))
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return c.Withholds(name) || among(names, name) || secret.IsPerTick(name)
	})
	for _, name := range names {
		env = append(env, name+"="+set[name])
	}
	return env
}

// Withholds reports whether the command goes without a variable that the worker has.
func (c Command) Withholds(name string) bool {
	hidden := among(secret.Credentials, name) || among(c.Hide, name) && !secret.IsEveryday(strings.ToUpper(name))
	_, own := c.Env[name]
	return hidden && !own && !among(c.Uses(), name)
}

// among compares names as the system does.
func among(names []string, name string) bool {
	if runtime.GOOS == "windows" {
		return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
	}
	return slices.Contains(names, name)
}

func withTick(env []string, t worker.Tick) []string {
	env = slices.Clip(env)
	for _, v := range t.Vars() {
		env = append(env, secret.VariableOf(v)+"="+v.Value)
	}
	return env
}
