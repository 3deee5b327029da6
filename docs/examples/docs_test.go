package examples

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func read(t *testing.T, patterns ...string) map[string]string {
	t.Helper()
	texts := map[string]string{}
	for _, pattern := range patterns {
		paths, err := filepath.Glob(filepath.Join("..", "..", pattern))
		if err != nil || len(paths) == 0 {
			t.Fatalf("nothing matches %s (%v)", pattern, err)
		}
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			texts[path] = string(text)
		}
	}
	return texts
}

func squeeze(code string) string { return strings.Join(strings.Fields(code), " ") }

func TestGoSamplesComeFromCodeThatRuns(t *testing.T) {
	var tested strings.Builder
	for _, code := range read(t, "docs/examples/*/main.go", "*/example*_test.go") {
		tested.WriteString(squeeze(code))
	}
	for path, page := range read(t, "*.md", "docs/*.md") {
		for _, sample := range regexp.MustCompile("(?s)```go\r?\n(.*?)```").FindAllStringSubmatch(page, -1) {
			if !strings.Contains(tested.String(), squeeze(sample[1])) {
				t.Errorf("%s: no Example or example program has this:\n%s", path, sample[1])
			}
		}
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	for path, page := range read(t, "*.md", "docs/*.md") {
		for _, link := range regexp.MustCompile(`\]\(([^):#]+)[)#]`).FindAllStringSubmatch(page, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(path), link[1])); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
}
