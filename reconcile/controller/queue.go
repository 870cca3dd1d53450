package controller

import (
	"container/list"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/crucible-dev/crucible/internal/domain"
)

// work is a key of the queue: a hint to look, never a payload.
type work struct {
	kind workKind
	key  domain.Key
}

type workKind string

const (
	issueWork     workKind = "issue"
	repoWork      workKind = "repo"
	configWork    workKind = "config"
	admissionWork workKind = "admission"
	requestsWork  workKind = "requests"
)

var configKey, admissionKey, requestsKey = work{kind: configWork}, work{kind: admissionWork}, work{kind: requestsWork}

func issueKey(key domain.Key) work  { return work{issueWork, key} }
func repoKey(repo domain.Repo) work { return work{repoWork, domain.Key{Repo: repo}} }

func (w work) String() string {
	switch w.kind {
	case issueWork:
		return w.key.String()
	case repoWork:
		return string(w.key.Repo)
	default:
		return string(w.kind)
	}
}

func newQueue(urgent func(work) bool) workqueue.TypedRateLimitingInterface[work] {
	base := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[work]{Queue: &lanes{urgent: urgent, waiting: map[work]*list.Element{}}})
	return workqueue.NewTypedRateLimitingQueueWithConfig(
		workqueue.NewTypedItemExponentialFailureRateLimiter[work](10*time.Millisecond, 30*time.Second),
		workqueue.TypedRateLimitingQueueConfig[work]{
			DelayingQueue: workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[work]{Queue: base}),
		})
}

// lanes orders the queue so that news never waits behind a sweep of the backlog.
type lanes struct {
	urgent     func(work) bool
	fast, slow list.List
	waiting    map[work]*list.Element // in slow
}

func (l *lanes) Push(w work) {
	if l.urgent(w) {
		l.fast.PushBack(w)
	} else {
		l.waiting[w] = l.slow.PushBack(w)
	}
}

func (l *lanes) Touch(w work) {
	if e := l.waiting[w]; e != nil && l.urgent(w) {
		l.fast.PushBack(l.slow.Remove(e))
		delete(l.waiting, w)
	}
}

func (l *lanes) Len() int { return l.fast.Len() + l.slow.Len() }

func (l *lanes) Pop() work {
	lane := &l.fast
	if lane.Len() == 0 {
		lane = &l.slow
	}
	w := lane.Remove(lane.Front()).(work)
	delete(l.waiting, w)
	return w
}

// task is what slow work leaves for the worker. One that fails is tried again.
type task func() error

func nothing() error { return nil }

// mailbox holds each key's tasks, in order.
type mailbox struct {
	mu    sync.Mutex
	tasks map[work][]task
}

func newMailbox() *mailbox { return &mailbox{tasks: map[work][]task{}} }

func (m *mailbox) put(w work, t task) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.tasks[w] = append(m.tasks[w], t)
}

func (m *mailbox) peek(w work) []task {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.tasks[w]
}

func (m *mailbox) urgent(w work) bool { return w.kind != issueWork || len(m.peek(w)) > 0 }

// drain does the tasks that are waiting now, and keeps the first that fails with all after it.
func (m *mailbox) drain(w work) error {
	for _, t := range m.peek(w) {
		if err := t(); err != nil {
			return err
		}
		m.mu.Lock()
		if m.tasks[w] = m.tasks[w][1:]; len(m.tasks[w]) == 0 {
			delete(m.tasks, w)
		}
		m.mu.Unlock()
	}
	return nil
}
