package taskfile

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v4"
)

const repository = "../../.."

func contents(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// schemaCheck returns a function that judges a file as an editor would.
func schemaCheck(t *testing.T) func(text string) error {
	var schema jsonschema.Schema
	if err := json.Unmarshal(Schema(), &schema); err != nil {
		t.Fatal(err)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	return func(text string) error {
		var data any
		if err := yaml.Load([]byte(text), &data); err != nil {
			t.Fatal(err)
		}
		asJSON, _ := json.Marshal(data) // Turns timestamps into strings.
		if err := json.Unmarshal(asJSON, &data); err != nil {
			t.Fatal(err)
		}
		return resolved.Validate(data)
	}
}

func TestThePublishedSchemaIsCurrent(t *testing.T) {
	if contents(t, repository, "docs/tickq.schema.json") != string(Schema()) {
		t.Error("run: go run ./cmd/tickq schema >docs/tickq.schema.json")
	}
}

func TestTheSchemaKnowsKeysAndTypes(t *testing.T) {
	check := schemaCheck(t)
	for _, text := range []string{everyKey, "x-a: 1\ndefaults:\ntasks: {}", task("http: http://h", "timeout: 0", "overlap: null")} {
		if err := check(text); err != nil {
			t.Errorf("%v\n%s", err, text)
		}
	}
	for _, line := range []string{"shedule: x", "timeout: 30", "keep: soon", "overlap: never", "shards: 0", "http: {uri: x}", "env: [A]"} {
		if check(task(line)) == nil {
			t.Errorf("the schema accepts %s", line)
		}
	}
}

func TestEveryTaskFileInTheDocsLoads(t *testing.T) {
	commentedOut := regexp.MustCompile(`(?m)^( *)# ( *[\w-]+:)`)
	files := map[string][]string{"starter": {starter, commentedOut.ReplaceAllString(starter, "$1$2")}}
	pages, _ := filepath.Glob(repository + "/*.md")
	manual, _ := filepath.Glob(repository + "/docs/*.md")
	for _, page := range slices.Concat(pages, manual) {
		for _, block := range regexp.MustCompile("(?ms)^```ya?ml\n(.*?)^```").FindAllStringSubmatch(contents(t, page), -1) {
			if strings.Contains("\n"+block[1], "\ntasks:") {
				files[page] = append(files[page], block[1])
			}
		}
	}
	for _, name := range []string{"tickq.yaml", "everyday.yaml"} {
		files[name] = []string{contents(t, repository, "docs/examples", name)}
	}
	if len(files[repository+"/docs/task-file.md"]) == 0 {
		t.Error("found no task file in the reference")
	}
	check := schemaCheck(t)
	for name, texts := range files {
		for _, text := range texts {
			if _, err := Parse(name, []byte(text)); err != nil {
				t.Errorf("%v\n%s", err, text)
			} else if err := check(text); err != nil {
				t.Errorf("%s: %v\n%s", name, err, text)
			}
		}
	}
}

func TestTheReferenceHasEveryKey(t *testing.T) {
	page := contents(t, repository, "docs/task-file.md")
	for _, name := range slices.Concat(topKeys, taskKeys.names(), callKeys.names()) {
		if !regexp.MustCompile("(?m)^\\| [^|]*`" + name + "`").MatchString(page) {
			t.Errorf("no table has a row for %s", name)
		}
	}
}
