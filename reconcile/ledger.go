package reconcile

import "github.com/crucible-dev/crucible/internal/domain"

// Ledger is the stored state of today's money, of the slots, and of the holds.
type Ledger struct {
	// Spent counts the calls that began today, open ones at their holds. Reserved is what the
	// live turns may still spend. The Rank pair is the ranker's share of each.
	Spent, Reserved         domain.Money
	RankSpent, RankReserved domain.Money

	Scopes int                     // started today
	Live   map[domain.TurnKind]int // turns
	Slots  map[Slot]int            // issues
	Holds  Holds

	// RepoSlots divides Slots by repository.
	RepoSlots map[domain.Repo]map[Slot]int
}

// Budget is today's money as users see it.
type Budget struct {
	Daily    domain.Money `json:"daily_usd"`
	Spent    domain.Money `json:"spent_usd"`
	Reserved domain.Money `json:"reserved_usd"`
}

// Left is what is neither spent nor reserved.
func (b Budget) Left() domain.Money { return max(0, b.Daily-b.Spent-b.Reserved) }

// Budget sets the ledger against a profile.
func (l Ledger) Budget(p *domain.Profile) Budget {
	return Budget{Daily: p.Caps.Daily, Spent: l.Spent, Reserved: l.Reserved}
}

// FreeSlots is how many more turns of a kind may be under way at once.
func (l Ledger) FreeSlots(p *domain.Profile, kind domain.TurnKind) int {
	switch kind {
	case domain.TurnRank:
		if _, doubtful := l.Holds[HoldProvider(p.Ranker)]; doubtful {
			// Until a call has gone through, one is probe enough: each that breaks off is booked at its hold.
			return min(1, p.Caps.ConcurrentRanks) - l.Live[domain.TurnRank]
		}
		return p.Caps.ConcurrentRanks - l.Live[domain.TurnRank]
	case domain.TurnRun, domain.TurnVerify:
		return p.Caps.ConcurrentRuns - l.Live[domain.TurnRun] - l.Live[domain.TurnVerify]
	default:
		return p.Caps.ConcurrentTurns - l.Live[domain.TurnGround] - l.Live[domain.TurnScope] - l.Live[domain.TurnSelftest]
	}
}

// taken counts the issues in a slot. Nobody watches the pull requests of a repository that has
// left the profile, so they would never give theirs back.
func (l Ledger) taken(p *domain.Profile, slot Slot) int {
	n := l.Slots[slot]
	for repo, slots := range l.RepoSlots {
		if _, known := p.Repo(repo); !known {
			n -= slots[slot]
		}
	}
	return n
}

// Account is what has been spent against each cap that bounds a turn, open holds included.
type Account struct {
	Kind                     domain.TurnKind
	Cap                      domain.Money // the turn's reservation
	Turn, Issue, Day, Ranked domain.Money
}

// Allow says how much of most a call may hold. It checks every cap, not just the reservation,
// so that a lowered cap takes hold at the next call.
func (a Account) Allow(p *domain.Profile, least, most domain.Money) (domain.Money, error) {
	rooms := []domain.OverCapError{
		{Cap: domain.CapTurn, Left: a.Cap - a.Turn},
		{Cap: domain.CapDaily, Left: p.Caps.Daily - a.Day},
		{Cap: domain.CapIssue, Left: p.Caps.Issue - a.Issue},
		{Cap: domain.CapLowered, Left: p.TurnCap(a.Kind) - a.Turn},
	}
	if a.Kind == domain.TurnRank {
		rooms[3] = domain.OverCapError{Cap: domain.CapRankDaily, Left: p.Caps.RankDaily - a.Ranked}
	}
	for _, room := range rooms {
		// "0 allows none" holds for a free model too.
		if room.Left < least || room.Left <= 0 && room.Cap == domain.CapDaily {
			room.Left = max(0, room.Left)
			return 0, &room
		}
		most = min(most, room.Left)
	}
	return most, nil
}
