package taskfile

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/tickq/tickq/cmd/internal/suggest"
	"github.com/tickq/tickq/producer"
	"github.com/tickq/tickq/store"
)

// httpTimeout keeps a server that never answers from blocking its task for good.
const httpTimeout = 10 * time.Minute

var (
	topKeys   = []string{"tasks", "defaults", "on_alert"}
	taskKeys  = slices.Concat(runKeys, httpKeys, sqlKeys, policyKeys)
	alertKeys = slices.Concat(runKeys, httpKeys)

	// ignoredKey matches top-level keys that hold anchors, or speak to an editor.
	ignoredKey = regexp.MustCompile(`^(x-|\$schema$)`)
)

// Parse reads a task file, YAML or JSON, that messages call name. It reads neither
// the environment nor a database. An error is a store.ErrInvalid with one line for
// each problem.
func Parse(name string, text []byte) (*File, error) {
	p := parser{report: report{path: name}, file: &File{Path: name}}
	p.check(place{}, p.readFile(text))
	pointOutLookalikes(text, p.problems)
	if err := p.err(); err != nil {
		return nil, err
	}
	p.file.hideSecrets()
	p.file.Warnings = warnings(p.file, time.Now())
	return p.file, nil
}

type parser struct {
	report
	file     *File
	defaults []entry // In the order of taskKeys.
}

// readFile reports the problems that it can read past, and returns one that it cannot.
func (p *parser) readFile(text []byte) error {
	node, err := readDocument(text)
	if err != nil {
		return err
	}
	root, err := (&treeBuilder{&p.report, map[*yaml.Node]*value{}}).build(node)
	if err != nil {
		return err
	}
	if root.kind != yaml.MappingNode {
		return problemAt(root.line, `a task file is a map with the key "tasks": tickq init writes one, and tickq import crontab converts a crontab`)
	}
	for _, e := range root.entries {
		if !slices.Contains(topKeys, e.name) && !ignoredKey.MatchString(e.name) && !p.full() {
			p.check(place{}, unknownKey(e, topKeys))
		}
	}
	tasks, ok := find(root.entries, "tasks")
	switch {
	case !ok:
		return problemAt(0, `has no "tasks" key at the top`)
	case tasks.kind != yaml.MappingNode:
		return problemAt(tasks.line, `tasks: should be a map, with each task's name as a key and its keys indented below; write "tasks: {}" for none`)
	case len(tasks.entries) > MaxTasks:
		return problemAt(tasks.line, "tasks: has %d, and the limit is %d", len(tasks.entries), MaxTasks)
	}
	if e, ok := find(root.entries, "defaults"); ok && e.tag != "!!null" {
		if len(tasks.entries) > (maxExpanded-root.size)/e.size {
			return &problem{line: e.line, cause: errExpanded}
		}
		p.readDefaults(e)
	}
	if e, ok := find(root.entries, "on_alert"); ok && e.tag != "!!null" {
		p.readAlert(e)
	}
	p.readTasks(tasks.entries)
	return nil
}

// readKeys reads a map into a draft, and reports whether all is well with it.
func (p *parser) readKeys(at place, v *value, known keys) (d *draft, ok bool) {
	if v.kind != yaml.MappingNode {
		return &draft{}, p.check(at, errors.New(`should have keys such as "run:" on indented lines below it`))
	}
	d, ok = &draft{}, true
	for _, e := range v.entries {
		ok = !p.full() && p.check(at, known.set(d, e)) && ok
	}
	return d, ok
}

func (p *parser) readAlert(e entry) {
	at := place{"on_alert", e.line, e.entries}
	if d, ok := p.readKeys(at, e.value, alertKeys); ok {
		action, err := d.action(at, "run or http")
		if p.check(at, err) && action.Call != nil {
			action.Call.ArgsAsBody = true
		}
		p.file.OnAlert = &action
	}
}

func (p *parser) readTasks(entries []entry) {
	names, known := make([]string, len(entries)), make(map[string]bool, len(entries))
	for i, e := range entries {
		names[i], known[e.name] = e.name, true
	}
	p.file.Tasks = make([]Task, 0, len(entries))
	strays := map[string]bool{}
	for _, e := range entries {
		if p.full() {
			return
		}
		task, ok := p.readTask(e)
		if !ok {
			continue
		}
		if task.After != "" && !known[task.After] && !strays[task.After] {
			strays[task.After] = true
			p.check(task.at, noLeader(&task, names))
		}
		p.file.Tasks = append(p.file.Tasks, task)
	}
	p.checkCycles()
}

func (p *parser) readTask(e entry) (Task, bool) {
	at := place{fmt.Sprintf("task %.140q", e.name), e.line, e.entries}
	if _, isKey := taskKeys.find(e.name); isKey && e.kind != yaml.MappingNode {
		return Task{}, p.check(place{}, problemAt(e.line, "%q stands where a task's name should: indent it below a name", e.name))
	}
	d, ok := p.readKeys(at, e.value, taskKeys)
	d.Name = e.name
	if !ok {
		// Most further checks would only trip over what is missing now.
		_, err := producer.ScheduleOf(&store.Task{Zone: d.Zone})
		p.check(at, err)
		return Task{}, false
	}
	at.keys = inherit(d, e.entries, p.defaults)
	action, err := d.action(at, "run, http or sql")
	if action.Call != nil && !sets(at.keys, "timeout") {
		d.Timeout = httpTimeout
	}
	ok = p.check(at, err)
	return Task{d.Task, action, e.line}, p.check(at, producer.CheckTask(&d.Task)) && ok
}

func noLeader(task *Task, names []string) error {
	hint := ""
	others := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == task.Name })
	if nearest := suggest.Nearest(task.After, others); nearest != "" {
		hint = fmt.Sprintf(": did you mean %q?", nearest)
	}
	return problemAt(task.at.lineOf("after"), "after: this file has no task %q%s", task.After, hint)
}

func (p *parser) checkCycles() {
	var links []store.Task
	for i := range p.file.Tasks {
		if task := &p.file.Tasks[i]; task.After != "" {
			links = append(links, store.Task{Name: task.Name, After: task.After})
		}
	}
	if wrong, ok := errors.AsType[*store.TaskError](producer.Check(links)); ok {
		i := slices.IndexFunc(p.file.Tasks, func(t Task) bool { return t.Name == wrong.Task })
		p.check(p.file.Tasks[i].at, wrong)
	}
}
