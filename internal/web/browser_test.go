//go:build e2e

package web_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/go-rod/rod/lib/proto"
	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/testenv"
	"github.com/crucible-dev/crucible/internal/view/viewtest"
	"github.com/crucible-dev/crucible/internal/web"
	"github.com/crucible-dev/crucible/reconcile"
)

var screenshots = flag.String("screenshots", "", "a folder for a picture of each page, at each width, light and dark")

// tab is a page of the Chromium on PATH, and what its console has complained of.
type tab struct {
	*rod.Page
	mu         sync.Mutex
	complaints []string
}

func openTab(t *testing.T) *tab {
	chromium, err := exec.LookPath("chromium")
	require.NoError(t, err, "install Chromium")
	launch := launcher.New().Bin(chromium).Leakless(false).NoSandbox(os.Geteuid() == 0).Env(testenv.Environ(t)...).
		Set("disable-gpu").Set("disable-quic").Set("disable-component-update").Set("no-proxy-server").Set("hide-scrollbars").
		Set("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	control, err := launch.Launch()
	require.NoError(t, err)
	browser := rod.New().ControlURL(control).NoDefaultDevice().WithPanic(func(v any) { t.Fatal(v) }).MustConnect()
	t.Cleanup(func() {
		browser.MustClose()
		launch.Cleanup()
	})
	b := &tab{Page: browser.MustPage().Timeout(5 * time.Minute)}
	complain := func(text string) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.complaints = append(b.complaints, text)
	}
	go b.EachEvent(
		func(e *proto.LogEntryAdded) { complain(e.Entry.Text) },
		func(e *proto.RuntimeExceptionThrown) { complain(e.ExceptionDetails.Text) },
	)()
	return b
}

func (b *tab) requireQuiet(t *testing.T) {
	b.mu.Lock()
	defer b.mu.Unlock()
	require.Empty(t, b.complaints, "a script failed, or the policy blocked something")
}

func (b *tab) text(selector string) string { return b.MustElement(selector).MustText() }

// leave does what leads to another page, and waits for that.
func (b *tab) leave(act func()) {
	loaded := b.WaitNavigation(proto.PageLifecycleEventNameLoad)
	act()
	loaded()
}

func (b *tab) follow(selector string) { b.leave(func() { b.MustElement(selector).MustClick() }) }

func TestABrowserWalksThePages(t *testing.T) {
	w := viewtest.Fleet(t, 600, 1)
	w.Add(viewtest.Key(9000), viewtest.Hostile, viewtest.Offered)
	url, stop := serve(t, w)
	b := openTab(t)

	b.MustNavigate(url).MustWaitLoad()
	require.Equal(t, "Working on 3 issues, and 5 things need you", b.text("h1"))
	require.Contains(t, b.text("#budget"), "of $50.00")
	require.Len(t, b.MustElements("#days rect"), 30)

	b.follow("h1 a")
	require.Len(t, b.MustElements("#needs li"), 5)
	require.Contains(t, b.text("#needs"), "<script>document.title='taken'</script>")
	require.Equal(t, "Inbox · Crucible", b.MustInfo().Title)
	require.Empty(t, b.MustElements("main img, main script"))

	b.follow(`.top a[href="/issues"]`)
	require.Contains(t, b.text(".paging"), "1–50 of 601")
	b.follow("a[rel=next]")
	require.Contains(t, b.text(".paging"), "51–100 of 601")
	b.follow(`.chips a[href$="status=done"]`)
	require.Contains(t, b.text(".paging"), "1–50 of ")

	// From here on, by keyboard alone.
	b.Keyboard.MustType(input.Slash)
	b.MustInsertText("acme/widgets#1")
	b.leave(func() { b.Keyboard.MustType(input.Enter) })
	require.Len(t, b.MustElements("tbody tr"), 1)
	for tabs := 0; !b.MustEval(`() => document.activeElement.matches("tbody a")`).Bool(); tabs++ {
		require.Less(t, tabs, 30, "the Tab key never reaches the issue")
		b.Keyboard.MustType(input.Tab)
	}
	b.leave(func() { b.Keyboard.MustType(input.Enter) })
	require.Contains(t, b.text("#waiting"), "merged")
	require.Len(t, b.MustElements(".plot circle"), 5)
	require.Contains(t, b.text(".diff .added"), "ix.byName")
	require.Contains(t, b.text("#pack"), "by maintainer (review)")
	require.Contains(t, b.text("#timeline"), "pr-open → done")
	b.requireQuiet(t)

	b.MustNavigate(url + "/issues/acme/widgets/9000").MustWaitLoad()
	b.MustElement("details summary").MustClick()
	w.Override(viewtest.Key(9000), reconcile.VerbPark, "not this quarter")
	b.MustElementR("#waiting", "not this quarter")
	require.True(t, b.MustEval(`() => document.activeElement.parentNode.open`).Bool(), "an update keeps the focus, and what is open")
	b.requireQuiet(t)

	stop()
	b.MustElementR("#pulse", "Offline")
}

func TestABrowserGivesTheTokenOnce(t *testing.T) {
	w := viewtest.New(t)
	url, _ := serve(t, w, func(o *web.Options) { o.Token = "made-up" })
	b := openTab(t)
	b.MustNavigate(strings.Replace(url, "://", "://anyone:made-up@", 1)).MustWaitLoad()
	require.Equal(t, "No issues yet", b.text("h1"))
	w.Add(viewtest.Key(1), "First", viewtest.Offered)
	b.MustElementR("h1", "1 thing needs you")
}

func TestEveryPageFitsEveryScreen(t *testing.T) {
	troubled := viewtest.New(t)
	troubled.Add(viewtest.Key(1), strings.Repeat("W", 200)+viewtest.Hostile, viewtest.Offered)
	troubled.Add(viewtest.Key(2), "Export drops the header row", viewtest.Ranked)
	troubled.Reject("profiles/default.yaml:4: caps.daly_usd: unknown field; did you mean daily_usd?")
	troubled.Hold(reconcile.BaseHold("acme/widgets", "", domain.TurnResult{Detail: "--- FAIL: TestExport (0.02s)"}, troubled.Now))
	b := openTab(t)
	for name, w := range map[string]*viewtest.World{"empty": viewtest.New(t), "troubled": troubled, "full": viewtest.Fleet(t, 20_000, 5)} {
		url, _ := serve(t, w)
		for page, path := range map[string]string{"overview": "/", "inbox": "/inbox", "issues": "/issues", "issue": "/issues/acme/widgets/1"} {
			b.MustNavigate(url + path).MustWaitLoad()
			for _, width := range []int{1280, 360} {
				b.MustSetViewport(width, 800, 1, false)
				require.Equal(t, width, b.MustEval(`() => document.documentElement.scrollWidth`).Int(), "%s %s scrolls sideways", name, page)
				b.photograph(t, fmt.Sprintf("%s-%s-%d", name, page, width))
			}
		}
	}
}

func (b *tab) photograph(t *testing.T, name string) {
	if *screenshots == "" {
		return
	}
	for _, scheme := range []string{"light", "dark"} {
		media := proto.EmulationSetEmulatedMedia{Features: []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}
		require.NoError(t, media.Call(b))
		b.MustScreenshotFullPage(filepath.Join(*screenshots, name+"-"+scheme+".png"))
	}
}
