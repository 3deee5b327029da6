package pages

import (
	"net/http"
	"regexp"
	"strings"

	"github.com/tickq/tickq/cmd/internal/web/access"
	"github.com/tickq/tickq/cmd/internal/web/request"
)

type signInForm struct {
	Next, Name string
	MadeUp     bool
}

// ownPage matches the console's pages, and nothing that could lead out of it.
var ownPage = regexp.MustCompile(`^((tasks|ticks|nodes)(/[^/?#\\\s]+)*)?(\?[^#\s]*)?$`)

// nextPage returns the page to go to after signing in, or else the top.
func nextPage(wanted string) string {
	path, _, _ := strings.Cut(strings.ReplaceAll(strings.ToLower(wanted), "%2e", "."), "?")
	if !ownPage.MatchString(wanted) || strings.Contains(path+"/", "/../") {
		return ""
	}
	return wanted
}

func (p *Pages) signInView(r *http.Request, wrong error) screen {
	form := signInForm{nextPage(r.FormValue("next")), r.PostFormValue("name"), p.guard.MadeUp() != ""}
	return screen{view: view{Template: "signin", Title: "Sign in", Data: form, Wrong: wrong}}
}

func (p *Pages) showSignIn(w http.ResponseWriter, r *http.Request) {
	p.render(w, r, p.signInView(r, nil))
}

// askToSignIn leads a browser to the form, and gives any other client a 401.
func (p *Pages) askToSignIn(w http.ResponseWriter, r *http.Request) {
	switch {
	case !strings.Contains(r.Header.Get("Accept"), "text/html"):
		status, cause := request.Answer(w, r, request.Permit(access.Visitor{}, access.Reader), p.log)
		http.Error(w, cause, status)
	case r.Method == http.MethodGet:
		redirect(w, r, link("sign-in", "next", nextPage(self(r))))
	default:
		p.render(w, r, p.signInView(r, &request.Refusal{Status: http.StatusUnauthorized, Cause: "You are signed out, so nothing was changed."}))
	}
}

func (p *Pages) signIn(w http.ResponseWriter, r *http.Request) {
	form, err := filledIn(r)
	if err != nil {
		p.Fail(w, r, err)
		return
	}
	visitor := access.Visitor{Role: p.guard.RoleOf(r.PostFormValue("token")), Name: form.Get("name")}
	if visitor.Role == access.Nobody {
		p.render(w, r, p.signInView(r, &request.Refusal{Status: http.StatusUnauthorized, Cause: "That is not a token of this console."}))
		return
	}
	p.guard.SignIn(w, r, visitor)
	redirect(w, r, nextPage(form.Get("next")))
}

// followLink takes a token out of the address bar. Only a made-up token signs in this
// way: a lasting one should never be in a URL, which proxies and browsers record.
func (p *Pages) followLink(w http.ResponseWriter, r *http.Request) {
	if role := p.guard.RoleOf(r.URL.Query().Get("token")); role != access.Nobody && p.guard.MadeUp() != "" && r.URL.Path == "/" {
		p.guard.SignIn(w, r, access.Visitor{Role: role})
	}
	redirect(w, r, "")
}

func (p *Pages) signOut(w http.ResponseWriter, r *http.Request) {
	p.guard.SignOut(w, r)
	redirect(w, r, "sign-in")
}
