package domain

import (
	"errors"
	"fmt"
)

// Grant is what a turn's token entitles its bearer to.
type Grant struct {
	Turn  TurnName
	Model Model
	Price Price
}

// ErrNoGrant refuses a token that is unknown, or whose turn has ended or calls no model.
var ErrNoGrant = errors.New("this token belongs to no live turn")

// CallID numbers a model call in the ledger.
type CallID int64

// Hold is money set aside, durably, for one model call.
type Hold struct {
	Call   CallID
	Amount Money
}

// CapName is a cap's field in the profile.
type CapName string

// The caps that can refuse a call. CapTurn is the turn's own reservation; the
// others refuse a call only after someone has lowered them.
const (
	CapTurn      CapName = "the turn's cap"
	CapLowered   CapName = "the lowered cap of this kind of turn"
	CapDaily     CapName = "daily_usd"
	CapRankDaily CapName = "rank_daily_usd"
	CapIssue     CapName = "issue_usd"
)

// OverCapError refuses a hold.
type OverCapError struct {
	Cap  CapName
	Left Money // under that cap, with open holds counted as spent
}

func (e *OverCapError) Error() string {
	return fmt.Sprintf("out of budget: %s is left under %s", e.Left, e.Cap)
}
