package fakehub_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/crucible-dev/crucible/internal/standin/fakehub"
)

type reply struct {
	status int
	header http.Header
	json   gjson.Result
}

func ask(t *testing.T, hub *fakehub.Hub, method, path, body string, header ...string) reply {
	req, err := http.NewRequest(method, hub.URL()+path, strings.NewReader(body))
	require.NoError(t, err)
	req.Header.Set("Authorization", "Bearer "+fakehub.Token)
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	resp, err := new(http.Transport).RoundTrip(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	return reply{resp.StatusCode, resp.Header, gjson.ParseBytes(text)}
}

const issues = "/repos/Acme/Widgets/issues"

func TestIssueListQuirks(t *testing.T) {
	hub, repo := listening(t, fakehub.Options{})
	repo.Fill(150)
	page := ask(t, hub, "GET", issues+"?per_page=500", "")
	require.Len(t, page.json.Array(), 100)
	require.Regexp(t, `/repositories/\d+/issues\?after=.*&page=2.*rel="next"`, page.header.Get("Link"))
	require.Equal(t, 422, ask(t, hub, "GET", issues+"?page=11", "").status)

	etag := page.header.Get("ETag")
	require.True(t, strings.HasPrefix(etag, `W/"`))
	free := ask(t, hub, "GET", issues+"?per_page=500", "", "If-None-Match", etag)
	require.Equal(t, 304, free.status)
	require.Equal(t, "2", free.header.Get("X-RateLimit-Used"))
	require.Equal(t, 200, ask(t, hub, "GET", issues+"?per_page=500", "", "If-None-Match", etag, "Authorization", "Bearer "+hub.TokenFor(fakehub.Daemon)).status)
	require.Equal(t, fakehub.Counts{Requests: 4, Counted: 3, Conditional: 1}, hub.Counts())
}

func TestSinceIsInclusiveOrNot(t *testing.T) {
	for exclusive, want := range map[bool]int{false: 1, true: 0} {
		hub, repo := listening(t, fakehub.Options{ExclusiveSince: exclusive})
		at := repo.OpenIssue(fakehub.Stranger, "Title", "").Row().UpdatedAt
		require.Len(t, ask(t, hub, "GET", issues+"?since="+at.Format(time.RFC3339), "").json.Array(), want)
	}
}

func TestRecordedRowsAreServedAsTheyAreButOpen(t *testing.T) {
	hub, repo := listening(t, fakehub.Options{})
	require.NoError(t, repo.LoadOpen(strings.NewReader(`{"number":7,"state":"closed","updated_at":"2020-01-10T16:59:25Z","extra":true}`+"\n")))
	require.JSONEq(t, `[{"number":7,"state":"open","updated_at":"2020-01-10T16:59:25Z","extra":true}]`, ask(t, hub, "GET", issues, "").json.Raw)
	require.Error(t, repo.LoadOpen(strings.NewReader(`{"number":`)))
}

func TestWritesAreRefusedAsOnGitHub(t *testing.T) {
	hub, repo := listening(t, fakehub.Options{})
	repo.Fill(1)
	comment := func(body string) int { return ask(t, hub, "POST", issues+"/1/comments", `{"body":"`+body+`"}`).status }
	require.Equal(t, 201, comment("Hello"))
	require.Equal(t, 422, comment(strings.Repeat("x", 262145)))
	repo.SetArchived(true)
	require.Equal(t, 403, comment("Hello"))
	repo.Rename("acme/gadgets")
	require.Equal(t, 307, comment("Hello"))
	require.Equal(t, 301, ask(t, hub, "GET", issues, "").status)
}

func TestAFaultStrikesTheChosenRequests(t *testing.T) {
	hub, _ := listening(t, fakehub.Options{})
	hub.Inject(fakehub.Fault{Path: "/issues", Skip: 1, Times: 2, Status: 502})
	var statuses []int
	for _, path := range []string{issues, "/user", issues, issues, issues} {
		statuses = append(statuses, ask(t, hub, "GET", path, "").status)
	}
	require.Equal(t, []int{200, 200, 502, 502, 200}, statuses)
}
